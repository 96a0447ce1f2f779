"""Files that h5py, NumPy and astropy wrote, and psigan's own as h5py reads them."""

import json

import h5py
import hdf5plugin
import numpy as np
import pytest
from astropy.io import fits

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


def fits_file(path, *units):
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(path)


def one_file_each(folder, ending):
    (folder / "maps").mkdir()
    for index, values in enumerate(MAPS):
        path = folder / f"maps/map_{3 * index}.{ending}"
        np.save(path, values) if ending == "npy" else fits.writeto(path, values.astype("f4"))
    (folder / "maps/README").write_text("not a map")


def listed(folder):
    one_file_each(folder, "npy")
    (folder / "maps/all.txt").write_text("\ufeff# mine\r\n" + "".join(f"map_{3 * i}.npy\r\n\r\n" for i in range(7)))


SAVED = {
    "a.npz": lambda at: np.savez(at / "a.npz", k=np.arange(3), delta=np.asfortranarray(MAPS.astype(">f8"))),
    "b.npz": lambda at: np.savez_compressed(at / "b.npz", MAPS[..., None]),
    "c.npz --dataset delta": lambda at: np.savez(at / "c.npz", other=MAPS[:2], delta=MAPS[:, None]),
    "long.npy": lambda at: np.save(at / "long.npy", MAPS.astype(np.longdouble)),
    "a.FITS": lambda at: fits.writeto(at / "a.FITS", MAPS.astype("f4")),
    "b.fits": lambda at: fits_file(
        at / "b.fits",
        fits.BinTableHDU.from_columns([fits.Column("z", "D", array=[1.0])]),
        fits.ImageHDU(MAPS.astype("f8")),
    ),
    "c.fits --dataset kappa": lambda at: fits_file(
        at / "c.fits", fits.ImageHDU(np.ones((4, 4))), fits.ImageHDU(MAPS.astype("f4"), name="KAPPA")
    ),
    "d.fits --dataset 2": lambda at: fits_file(
        at / "d.fits", fits.ImageHDU(np.ones((4, 4)), name="SCI"), fits.ImageHDU(MAPS.astype("f4"), name="SCI")
    ),
    "maps": lambda at: one_file_each(at, "fits"),
    "maps/all.txt": listed,
    "x.npy y.npy": lambda at: (np.save(at / "x.npy", MAPS[0, ..., None]), np.save(at / "y.npy", MAPS[1:])),
}


@pytest.mark.parametrize("arguments", SAVED)
def test_maps_read_the_same_however_they_are_saved(psigan, tmp_path, arguments):
    np.save(tmp_path / "plain.npy", MAPS)
    SAVED[arguments](tmp_path)
    assert means(psigan, tmp_path, *arguments.split()) == means(psigan, tmp_path, "plain.npy")


def test_scaled_integers_in_fits_read_as_astropy_reads_them(psigan, tmp_path):
    image = fits.PrimaryHDU(MAPS.astype("f4"))
    image.scale("int16", bscale=1e-4, bzero=0.05)
    image.writeto(tmp_path / "maps.fits")
    np.save(tmp_path / "maps.npy", fits.getdata(tmp_path / "maps.fits"))
    np.testing.assert_allclose(means(psigan, tmp_path, "maps.fits"), means(psigan, tmp_path, "maps.npy"), rtol=1e-4)


@pytest.mark.parametrize("name", ["a.npz", "b.npz", "a.FITS", "b.fits"])
def test_a_truncated_archive_or_fits_file_is_refused(psigan, tmp_path, name):
    SAVED[name](tmp_path)
    whole = (tmp_path / name).read_bytes()
    for length in (10, 100, 2900, len(whole) // 2, len(whole) - 2900):
        (tmp_path / name).write_bytes(whole[:length])
        assert name in psigan("measure", name, "--box-size", 48, code=2)


def test_compressed_fits_and_mixed_shapes_are_refused(psigan, tmp_path):
    fits_file(tmp_path / "packed.fits", fits.CompImageHDU(MAPS.astype("f4")))
    assert "funpack" in psigan("measure", "packed.fits", "--box-size", 48, code=2)
    one_file_each(tmp_path, "npy")
    np.save(tmp_path / "maps/odd.npy", MAPS[0, :10])
    assert "odd.npy" in psigan("measure", "maps", "--box-size", 48, code=2)
