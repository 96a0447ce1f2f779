"""psigan's statistics against Pylians and NumPy, on Quijote's slices."""

import json

import numpy as np
import Pk_library
import pytest
from numpy_statistics import Statistics

SLICES = "quijote/fiducial_slices_z0.npy"


def measure(psigan, tmp_path, *arguments):
    psigan("measure", *arguments, "--box-size", 1000, "--json", "out.json")
    return json.loads((tmp_path / "out.json").read_text())


@pytest.mark.parametrize("window", ["None", "CIC"])
def test_power_equals_pylians(psigan, tmp_path, data, window):
    options = [] if window == "None" else ["--window", window]
    ours = measure(psigan, tmp_path, data / SLICES, "--field", "log", *options)["power"]
    theirs = [Pk_library.Pk_plane(np.expm1(log), 1000.0, window, 1, False) for log in np.load(data / SLICES)]
    np.testing.assert_allclose(ours["k"], theirs[0].k, rtol=1e-6)
    np.testing.assert_allclose(ours["mean"], np.mean([spectrum.Pk for spectrum in theirs], 0), rtol=1e-5)
    # The last ring is a single mode, so its rounding does not average out in one map.
    np.testing.assert_allclose(np.array(ours["maps"])[:, :-1], [spectrum.Pk[:-1] for spectrum in theirs], rtol=1e-5)


def test_all_eight_equal_numpy(psigan, tmp_path, data):
    ours = measure(psigan, tmp_path, data / SLICES, "--field", "log", "--bins", "paper", "--redshift", 0)
    for index, log in enumerate(np.load(data / SLICES)):
        for key, theirs in Statistics(256, 1000)(np.expm1(log)).items():
            # Rounding moves a few values across a bin's edge.
            allowed = 2 if "counts" in key else 1e-3 if key == "phase_differences" else 1e-4 * np.abs(theirs).max()
            np.testing.assert_allclose(ours[key]["maps"][index], theirs, rtol=0, atol=allowed, err_msg=key)


def test_the_pixel_error_equals_its_definition_and_partners_have_pylians_spectrum(psigan, tmp_path, data):
    options = ["--box-size", 1000, "--field", "log"]
    psigan("lognormal", "--like", data / SLICES, *options, "--seed", 1, "-o", "lognormal.npy")
    truth, lognormal = np.expm1(np.load(data / SLICES)), np.load(tmp_path / "lognormal.npy")
    for pair in zip(truth, lognormal):
        spectra = [Pk_library.Pk_plane(delta, 1000.0, "None", 1, False).Pk for delta in pair]
        np.testing.assert_allclose(*spectra, rtol=1e-3)

    arguments = ["--reference", data / SLICES, "--reference-field", "log", "--box-size", 1000, "--paired"]
    psigan("compare", "lognormal.npy", *arguments, "--json", "verdict.json", code=1)
    ours = json.loads((tmp_path / "verdict.json").read_text())["statistics"][0]
    edges = [-np.inf, *measure(psigan, tmp_path, data / SLICES, "--field", "log")["bins"]["pixels"]["edges"], np.inf]
    np.testing.assert_allclose(np.histogram(truth, edges)[0] / truth.size, 0.05, rtol=0.03)
    counts = np.array([[np.histogram(delta, edges)[0] for delta in stack] for stack in (lognormal, truth)])
    ratio = counts[0].mean(0) / counts[1].mean(0)
    variance = ((counts[0] - ratio * counts[1]) / counts[1].mean(0)).var(0, ddof=1) / 15
    assert ours["noise"] == pytest.approx(np.sqrt(variance.mean()), rel=1e-2)
    assert ours["error"] == pytest.approx(np.sqrt(np.mean((ratio - 1) ** 2 - variance)), rel=1e-3)
