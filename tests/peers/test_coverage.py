"""Coverage against the tarp package and SciPy, from files as people save them."""

import json

import h5py
import numpy as np
import pytest
import tarp
from scipy import stats

SIMULATIONS, SAMPLES = 300, 200


def problem(width):
    rng, units = np.random.default_rng(1), np.array([1e-3, 1, 1e4])
    truth = rng.normal(size=(SIMULATIONS, 3))
    means = 0.8 * (truth + 0.5 * rng.normal(size=truth.shape))
    samples = means + width * rng.normal(size=(SAMPLES, *truth.shape)) / 5**0.5
    return (samples * units).astype("f4").astype("f8"), (truth * units).astype("f4").astype("f8")


@pytest.mark.parametrize(("width", "code"), [(1, 3), (0.4, 1), (2.5, 1)])
def test_tarp_gives_the_tarp_packages_curve(psigan, tmp_path, width, code):
    samples, truth = problem(width)
    references = np.random.default_rng(2).random(truth.shape)
    np.savez(tmp_path / "both.npz", samples=samples, theta=truth)
    np.save(tmp_path / "references.npy", truth.min(0) + references * np.ptp(truth, axis=0))
    arrays = ["both.npz", "--dataset", "samples", "--truth", "both.npz", "--truth-dataset", "theta"]
    psigan("coverage", *arrays, "--references", "references.npy", "--json", "out.json", code=code)
    found = json.loads((tmp_path / "out.json").read_text())

    expected, levels = tarp.get_tarp_coverage(samples, truth, references=references, num_alpha_bins=37, norm=True)
    # psigan puts the truth at a random place within its rank, where tarp puts it at the foot.
    ranks = np.floor(np.array(found["tarp"]["credibility"]) * (SAMPLES + 1))
    assert np.cumsum(np.histogram(ranks / SAMPLES, levels)[0]) / SIMULATIONS == pytest.approx(expected[1:], abs=1e-9)
    assert found["tarp"]["error"] == pytest.approx(stats.kstest(found["tarp"]["credibility"], "uniform").statistic)
    for parameter, below in zip(found["parameters"], (samples < truth).sum(0).T, strict=True):
        assert (np.floor(np.array(parameter["ranks"]["credibility"]) * (SAMPLES + 1)) == below).all()


def test_every_layout_gives_the_same_verdict(psigan, tmp_path):
    samples, truth = problem(1)
    np.save(tmp_path / "truth.npy", truth)
    np.save(tmp_path / "plain.npy", samples)
    np.save(tmp_path / "swapped.npy", np.asfortranarray(samples.swapaxes(0, 1).astype(">f4")))
    np.savez_compressed(tmp_path / "packed.npz", samples)
    with h5py.File(tmp_path / "chains.h5", "w") as file:
        file.create_dataset("run/chains", data=samples, compression="gzip")
    names = ["plain.npy", "swapped.npy", "packed.npz", "chains.h5"]
    assert len({psigan("coverage", name, "--truth", "truth.npy", code=3) for name in names}) == 1


def test_ellipsoids_rank_the_truth_by_its_mahalanobis_distance(psigan, tmp_path):
    samples, truth = problem(1)
    np.save(tmp_path / "samples.npy", samples)
    np.save(tmp_path / "truth.npy", truth)
    psigan("coverage", "samples.npy", "--truth", "truth.npy", "--json", "out.json", code=3)
    found = json.loads((tmp_path / "out.json").read_text())["ellipsoids"]["credibility"]
    for points, credibility in zip(np.concatenate([truth[None], samples]).swapaxes(0, 1), found, strict=True):
        points = stats.zscore(points)
        distances = (points @ np.linalg.inv(np.cov(points.T)) * points).sum(1)
        assert int(credibility * (SAMPLES + 1)) == (distances[1:] < distances[0]).sum()


def test_one_parameter_needs_no_axis_in_any_file(psigan, tmp_path):
    samples, truth = (array[..., 1] for array in problem(1))
    np.savez(tmp_path / "both.npz", samples=samples, theta=truth)
    with h5py.File(tmp_path / "both.h5", "w") as file:
        file["samples"], file["theta"] = samples, truth
    names = ["both.npz", "both.h5"]
    assert len({psigan("coverage", name, "--truth", name, "--truth-dataset", "theta", code=3) for name in names}) == 1
