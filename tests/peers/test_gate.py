"""The gate against pqm and scikit-image, and on real masked convergence maps."""

import json
from xml.etree import ElementTree

import numpy as np
import pqm
import pytest
from numpy_gate import Gate
from skimage.measure import euler_number, perimeter_crofton

SLICES = "quijote/fiducial_slices_z0.npy"


def read(tmp_path, name="out.json"):
    return json.loads((tmp_path / name).read_text())


def test_the_gates_statistics_equal_numpy(psigan, tmp_path, data):
    psigan("measure", data / SLICES, "--box-size", 1000, "--field", "log", "--json", "out.json")
    ours = read(tmp_path)
    gate = Gate(256, 1000, ours["bins"])
    for index, log in enumerate(np.load(data / SLICES)):
        for key, theirs in gate(np.expm1(log)).items():
            # Rounding moves a few values across a bin's edge.
            allowed = (
                2 if "counts" in key else (2e-3 if key.startswith(("mink", "phase")) else 2e-4) * abs(theirs).max()
            )
            np.testing.assert_allclose(ours[key]["maps"][index], theirs, rtol=0, atol=allowed, err_msg=key)


def test_perimeters_and_euler_characteristics_equal_scikit_images(psigan, tmp_path, data):
    # A low border makes the periodic count the plain one.
    delta = np.pad(np.expm1(np.load(data / SLICES)[0, :100, :150]), 1, constant_values=-1)
    np.save(tmp_path / "map.npy", delta)
    psigan("measure", "map.npy", "--box-size", 152, "--json", "out.json")
    ours = read(tmp_path)
    for edge, v1, v2 in zip(ours["bins"]["pixels"]["edges"], ours["minkowski_1"]["mean"], ours["minkowski_2"]["mean"]):
        above = delta >= np.float32(edge)
        assert 4 * v1 * delta.size == pytest.approx(perimeter_crofton(above, 2), rel=1e-6)
        assert 2 * v2 * delta.size == pytest.approx(euler_number(above, 1) + euler_number(above, 2), abs=1e-2)


@pytest.mark.parametrize("shift", [0, 0.15, 0.3])
def test_pqmass_agrees_with_pqm(psigan, tmp_path, shift):
    rng = np.random.default_rng(1)
    sides = [rng.normal(mean, 1, (count, 4, 4)).astype("f4") for mean, count in ((shift, 1500), (0, 1000))]
    for name, side in zip(("x.npy", "y.npy"), sides):
        np.save(tmp_path / name, side)
    (tmp_path / "gate.toml").write_text("statistics = ['pixel_counts', 'pqmass_pixels']\ntolerance = 1")
    options = ["--field", "convergence", "--box-size", 8, "--config", "gate.toml", "--json", "out.json"]
    psigan("compare", "x.npy", "--reference", "y.npy", *options, code=int(shift > 0.2))
    ours = read(tmp_path)["checks"][0]
    np.random.seed(1)
    theirs = np.array(pqm.pqm_chi2(*(side.reshape(-1, 16) for side in sides), num_refs=100, re_tessellation=100))
    # Both are means over random tessellations, of which psigan draws 32.
    assert ours["chi_squared"] == pytest.approx(theirs.mean(), abs=4 * theirs.std() * np.sqrt(1 / 32 + 1 / 100))
    assert (ours["cells"], ours["p_value"] < 0.001) == (100, shift > 0)


def test_real_masked_convergence_maps(psigan, tmp_path, data):
    packed, mask = (np.load(data / "convergence" / name) for name in ("kappa_noisy.npy", "mask.npy"))
    options = ["--mask", data / "convergence/mask.npy", "--arcmin", "--box-size", 2848]
    psigan("measure", data / "convergence/kappa_noisy.npy", *options, "--json", "packed.json")
    whole = np.full((3, *mask.shape), np.nan, "f4")
    whole[:, mask] = packed
    np.save(tmp_path / "whole.npy", whole)
    psigan("measure", "whole.npy", *options, "--json", "out.json")
    ours = read(tmp_path)
    assert ours | {"name": ""} == read(tmp_path, "packed.json") | {"name": ""}
    assert sum(ours["pixel_counts"]["mean"]) == pytest.approx(132_019)

    # At high ℓ, a bare transform over the sky fraction is as good as a tapered one.
    pixel, ell = np.radians(2 / 60), np.array(ours["power"]["ell"])
    modes = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(side, pixel) for side in mask.shape], indexing="ij"))
    bare = abs(np.fft.fft2(np.nan_to_num(whole - np.nanmean(whole)))) ** 2 * pixel**2 / mask.sum()
    band = (ell > 2000) & (ell < 5000)
    tapered = np.average(np.array(ours["power"]["mean"], float)[band], weights=ell[band])
    assert tapered == pytest.approx(bare[:, (modes > 2000) & (modes < 5000)].mean(), rel=0.02)

    np.save(tmp_path / "first.npy", packed[:1])
    np.save(tmp_path / "rest.npy", packed[1:])
    printed = psigan("compare", "first.npy", "--reference", "rest.npy", *options, "--report", "page", code=3)
    assert "masked to 132019 pixels" in printed and "C(ℓ)" in printed and "NaN" not in printed
    psigan("compare", "first.npy", "--reference", "packed.json", "--arcmin", "--box-size", 2848, code=3)

    np.save(tmp_path / "inverted.npy", ~mask)
    assert "invert the mask" in psigan("measure", "whole.npy", "--mask", "inverted.npy", *options[2:], code=2)
    assert "--mask" in psigan("measure", "whole.npy", *options[2:], code=2)


def test_xml_parsers_read_labels_back_as_text(psigan, tmp_path):
    name, rng = '<b>&"\x07.npy', np.random.default_rng(1)
    for path in (name, "truth.npy"):
        np.save(tmp_path / path, rng.normal(0, 0.1, (16, 16, 16)))
    (tmp_path / "labels.txt").write_text('<b>&"\n=1+1\n' * 8)
    options = ["--box-size", 32, "--labels", "labels.txt", "--junit", "out.xml", "--report", "page"]
    psigan("compare", name, "--reference", "truth.npy", *options, code=3)
    suites = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get("name") for suite in suites] == ['<b>&"', "=1+1"]
    assert int(suites[0].get("skipped")) == len(suites[0].findall("testcase/skipped")) > 0
    assert '<b>&"' in "".join(ElementTree.parse(tmp_path / "page/set-1/judged.svg").getroot().itertext())
