import json
import multiprocessing
import os
import signal
import subprocess
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psigan
import pytest
from psigan.testing import assert_matches

SLABS = Path(__file__).resolve().parents[2] / "fixtures/slabs.h5"
SKY = {"model": "convergence", "redshift": 1}


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command that the package installs, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        done = subprocess.run(["psigan", *line.split()], capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr

    return run


@pytest.fixture(scope="module")
def maps():
    return psigan.generate(redshift=0, pixels=64, count=12, seed=1)


def test_maps_are_the_commands_for_the_same_seed(command, maps):
    def same(array, line):
        command(f"{line} -o out.npy")
        assert array.dtype == np.float32 and np.array_equal(array, np.load("out.npy"))
        return array

    np.save("maps.npy", same(maps, "generate --redshift 0 --pixels 64 --count 12 --seed 1"))
    partners = same(
        psigan.lognormal(like=maps, box_size=125, seed=2), "lognormal --like maps.npy --box-size 125 --seed 2"
    )
    np.save("partners.npy", partners)
    same(
        psigan.emulate(partners, box_size=125, redshift=0, sigma_8=0.8, seed=3),
        "emulate partners.npy --box-size 125 --redshift 0 --sigma-8 0.8 --seed 3",
    )
    command("power -o pk.txt")
    same(
        psigan.lognormal(power=np.loadtxt("pk.txt"), depth=60, pixels=(20, 30), box_size=90, seed=4),
        "lognormal --power pk.txt --depth 60 --pixels 20x30 --box-size 90 --seed 4",
    )
    Path("table.csv").write_text("omega_m,count\n0.25,2\n0.35,1\n")
    line = "generate --cosmologies table.csv --redshift 1 --pixels 64 --seed 5"
    rows = same(psigan.generate(omega_m=[0.25, 0.35], count=[2, 1], redshift=1, pixels=64, seed=5), line)
    assert np.array_equal(
        rows, psigan.generate(cosmologies={"Omega_m": [0.25, 0.35], "count": [2, 1]}, redshift=1, pixels=64, seed=5)
    )
    snapshots = psigan.simulate("ours", particles=16, box_size=50, redshift=[0, 1], steps=4, seed=6)
    command("simulate --particles 16 --box-size 50 --redshift 0,1 --steps 4 --seed 6 -o theirs")
    same(psigan.grid(snapshots[-1], pixels=12), "grid theirs/snapshot_z0.hdf5 --pixels 12")
    same(
        psigan.grid(snapshots[0], pixels=12, slabs=3, axis="z"),
        "grid theirs/snapshot_z1.hdf5 --pixels 12 --slabs 3 --axis z",
    )


def test_statistics_and_verdicts_are_the_commands(command, maps):
    groups = [f"box {index // 3}" for index in range(12)]
    np.save("maps.npy", maps)
    Path("groups.txt").write_text("".join(f"{index // 3}\n" for index in range(12)))
    command("measure maps.npy --box-size 125 --groups groups.txt --json stats.json")
    stored, found = json.loads(Path("stats.json").read_text()), psigan.measure(maps, box_size=125, groups=groups)
    assert {"k", "mean", "error", "maps"} <= set(found["power"])
    for key, columns in found.items():
        for name, values in columns.items():
            np.testing.assert_array_equal(values, np.array(stored[key][name], values.dtype))
    np.save("double.npy", doubled := np.expm1(1.3 * np.log1p(maps)))
    command(
        "compare double.npy --reference stats.json --box-size 125 --field overdensity --paired --json verdict.json", 1
    )
    comparison = psigan.compare(doubled, "stats.json", box_size=125, field="overdensity", paired=True)
    assert comparison.results["statistics"] == json.loads(Path("verdict.json").read_text())["statistics"]
    assert not comparison and comparison["power"]["error"] > 0.3
    assert "<svg" in comparison._repr_html_() and "&lt;maps&gt;" in comparison._repr_html_()


def test_log_density_is_the_commands(command):
    kappa = psigan.generate(**SKY, pixels=64, seed=1)
    np.save("kappa.npy", kappa)
    command("log-density kappa.npy --model convergence --redshift 1 --arcmin --box-size 384 --probes 2 -o p.csv")
    found = psigan.log_density(kappa, **SKY, arcmin=True, box_size=384, probes=2)
    assert np.loadtxt("p.csv", delimiter=",", skiprows=1)[1:].tolist() == [found.value[0], found.error[0]]


def test_vector_jacobian_products_match_finite_differences():
    noise, step = np.random.default_rng(1).normal(size=(2, 64, 64))
    weights = psigan.generate(noise=noise, **SKY, sigma_8=0.8)[0]
    step += noise

    def slope(function, by):
        return np.sum(weights * (function(by).astype(float) - function(-by))) / (2 * by)

    gradient = psigan.generate_vjp(noise, weights, **SKY, sigma_8=0.8)
    along_noise = slope(lambda by: psigan.generate(noise=noise + by * step, **SKY, sigma_8=0.8), 1e-2)
    assert np.sum(gradient.input * step) == pytest.approx(along_noise, 0.01)
    assert gradient.labels[0, 5] == pytest.approx(
        slope(lambda by: psigan.generate(noise=noise, **SKY, sigma_8=0.8 + by), 1e-2), 0.01
    )
    patch = SKY | {"arcmin": True, "box_size": 384}
    along_map = slope(lambda by: psigan.emulate(weights * (1 + by), **patch), 1e-2)
    assert np.sum(psigan.emulate_vjp(weights, weights, **patch).input * weights) == pytest.approx(along_map, 0.01)


def test_any_layout_gives_the_same_numbers_and_floats_are_not_copied(maps):
    expected = psigan.measure(maps, box_size=125)["power"]["maps"]
    for array in (maps.astype(">f8"), np.asfortranarray(maps), maps[::-1].copy()[::-1], maps[:, None], maps.tolist()):
        assert np.array_equal(psigan.measure(array, box_size=125)["power"]["maps"], expected)
    large = np.tile(maps.astype(float), (20, 1, 1))[::2]
    tracemalloc.start()
    psigan.measure(large, box_size=125)
    assert tracemalloc.get_traced_memory()[1] < large.nbytes / 10
    tracemalloc.stop()


def test_bad_input_raises_ordinary_exceptions_that_name_keywords(maps):
    for error, words, call in [
        (ValueError, "pass box_size", lambda: psigan.measure(maps)),
        (ValueError, "line 3: sigma_8 is 2", lambda: psigan.generate(redshift=0, sigma_8=[0.8, 2])),
        (ValueError, "one length", lambda: psigan.generate(redshift=[0, 1, 2], sigma_8=[0.8, 0.9])),
        (ValueError, "seed", lambda: psigan.generate(redshift=0, seed=-1)),
        (ValueError, "shape", lambda: psigan.measure(1.0, box_size=1)),
        (ValueError, "NaN", lambda: psigan.measure(np.ma.masked_greater(maps, 1), box_size=125)),
        (ValueError, "NaN", lambda: psigan.measure(list(np.ma.masked_greater(maps, 1)), box_size=125)),
        (ValueError, "sigma_8 is NaN", lambda: psigan.generate(redshift=0, sigma_8=[None, 0.8])),
        (
            ValueError,
            "sigma_8 is NaN",
            lambda: psigan.generate(redshift=0, sigma_8=np.ma.masked_equal([0.7, 0.8], 0.7)),
        ),
        (ValueError, "missing.npy", lambda: psigan.measure("missing.npy")),
        (TypeError, "complex", lambda: psigan.measure(maps + 0j, box_size=125)),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_assert_matches_passes_only_a_pass(maps):
    assert assert_matches(maps[:6], maps[6:], box_size=125, allow_inconclusive=True).verdict == "inconclusive"
    with pytest.raises(AssertionError, match="verdict is inconclusive"):
        assert_matches(maps[:6], maps[6:], box_size=125)
    with pytest.raises(AssertionError, match="verdict is fail"):
        assert_matches(psigan.lognormal(like=SLABS, seed=1), SLABS, box_size=125, paired=True, allow_inconclusive=True)


def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_the_work(tmp_path):
    # Either would take many minutes.
    for work in (
        lambda: psigan.generate(redshift=0, pixels=64, count=10**5, seed=1),
        lambda: psigan.simulate(tmp_path, particles=64, steps=10**4),
    ):
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        began = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            work()
        assert time.monotonic() - began < 60


def densities(seed):
    kappa = psigan.generate(**SKY, pixels=64, count=2, seed=seed)
    return psigan.log_density(kappa, **SKY, arcmin=True, box_size=384, probes=2).value.tolist()


def test_a_process_that_is_forked_after_a_call_works():
    expected = densities(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(densities, (1,)).get(120) == expected
