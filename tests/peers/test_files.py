"""psigan's HDF5 against h5py, both ways."""

import json

import h5py
import hdf5plugin
import numpy as np
import pytest

MAPS = np.random.default_rng(1).normal(0, 0.1, (7, 20, 24)).astype("f2")


def means(psigan, tmp_path, *arguments):
    psigan("measure", *arguments, "--box-size", 48, "--json", "out.json")
    return json.loads((tmp_path / "out.json").read_text())["power"]["maps"]


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize(
    "layout",
    [{}, {"chunks": (3, 8, 8), "compression": "gzip", "shuffle": True}, {"compression": "lzf"}, hdf5plugin.Blosc()],
)
def test_maps_that_h5py_wrote_read_as_the_npy_does(psigan, tmp_path, dtype, layout):
    np.save(tmp_path / "maps.npy", MAPS)
    with h5py.File(tmp_path / "maps.h5", "w") as file:
        file.create_dataset("run/delta", data=MAPS.astype(dtype), **layout)
        file["k"] = np.arange(5.0)
    assert means(psigan, tmp_path, "maps.h5") == means(psigan, tmp_path, "maps.npy")


def test_one_of_several_datasets_must_be_named(psigan, tmp_path):
    with h5py.File(tmp_path / "maps.h5", "w") as file:
        file["a"], file["b"] = MAPS[:2], MAPS[:3]
    assert "--dataset" in psigan("measure", "maps.h5", "--box-size", 48, code=2)
    assert len(means(psigan, tmp_path, "maps.h5", "--dataset", "/b")) == 3


def test_h5py_reads_our_maps(psigan, tmp_path):
    np.save(tmp_path / "maps.npy", MAPS)
    for name in ("out.npy", "out.h5"):
        psigan("lognormal", "--like", "maps.npy", "--box-size", 48, "--seed", 5, "-o", name)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["maps"].dtype == np.float32
        np.testing.assert_array_equal(file["maps"], np.load(tmp_path / "out.npy"))
        assert [file.attrs[name] for name in ("box_size", "seed", "field", "format_version")] == [
            48,
            5,
            "overdensity",
            1,
        ]


def test_h5py_reads_our_shards(psigan, tmp_path):
    psigan("dataset", "--simulate", 0, "--particles", 16, "--box-size", 125, "--steps", 4, "-o", "data")
    psigan("export", "data", "--split", "redshift", "--redshift", 0.75, "-o", "plain")
    with h5py.File(tmp_path / "data/quijote-663-00.h5") as file:
        assert (file.attrs["omega_m"], file.attrs["depth"], file.attrs["paired"]) == (0.3223, 62.5, 1)
        assert "16^3 particles" in file.attrs["provenance"]
        assert list(file["z=0.75/split"].asstr()) == ["redshift"] * 6
        for kind in ("lognormal", "truth"):
            np.testing.assert_array_equal(file[f"z=0.75/{kind}"], np.load(tmp_path / f"plain/{kind}.npy"))
