"""Times psigan beside its peers, in one run: python benches/peers.py

It prints the table of docs/speed.md. Run it on a quiet machine, after `cargo build`, with
OPENBLAS_NUM_THREADS=1 so that two NumPy processes do not fight over two cores.
"""

import contextlib
import ctypes
import io
import json
import multiprocessing
import os
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import MAS_library
import numpy as np
import Pk_library
from numpy_gate import Gate
from numpy_statistics import Statistics
from scipy import fft

ROOT = Path(__file__).resolve().parent.parent
PSIGAN = ROOT / "target/debug/psigan"


def seconds(work: Callable[[], object], repeats: int = 15) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def criterion(name: str, size: int, threads: int) -> float:
    command = ["cargo", "bench", "-q", "--profile", "dev", "--bench", "speed", "--", f"^{name}/{size}$"]
    subprocess.run(
        command, cwd=ROOT, env=os.environ | {"RAYON_NUM_THREADS": str(threads)}, check=True, capture_output=True
    )
    estimates = json.loads((ROOT / f"target/criterion/{name}/{size}/new/estimates.json").read_text())
    return float(estimates["median"]["point_estimate"]) * 1e-9


def psigan(*arguments: object) -> None:
    command, two_cores = [str(PSIGAN), *map(str, arguments)], os.environ | {"RAYON_NUM_THREADS": "2"}
    done = subprocess.run(command, env=two_cores, check=False, capture_output=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stdout + done.stderr)


def row(work: str, cores: int, ours: float, peer: str, theirs: float) -> None:
    print(f"| {work} | {cores} | {1e3 * ours:.4g} | {peer} | {1e3 * theirs:.4g} | {theirs / ours:.1f}× |", flush=True)


def measure_half(path: Path, half: int) -> None:
    statistics = Statistics(512, 1000)
    for delta in np.load(path, mmap_mode="r")[half::2]:
        statistics(np.asarray(delta))


def measure_gate(path: Path, stored: Path) -> None:
    gate = Gate(512, 1000, json.loads(stored.read_text())["bins"])
    for delta in np.load(path, mmap_mode="r"):
        gate(np.asarray(delta))


def numpy_power(statistics: Statistics, delta: np.ndarray) -> None:
    statistics.power(fft.rfft2(delta))


def main(folder: Path) -> None:
    print("| Work | Cores | psigan [ms] | Peer | Peer [ms] | Ratio |\n|---|---|---|---|---|---|")
    psigan("power", "-o", folder / "pk.txt")

    def draw(side: int, count: int, seed: int = 1) -> Path:
        shape = ["--pixels", side, "--box-size", side * 1000 / 512, "--count", count, "--depth", 62.5]
        psigan("lognormal", "--power", folder / "pk.txt", *shape, "--seed", seed, "-o", folder / f"{seed}.npy")
        return folder / f"{seed}.npy"

    for side in (128, 500, 512, 2048):
        delta, box = np.load(draw(side, 1))[0], side * 1000 / 512
        statistics, ours = Statistics(side, box), criterion("power", side, 1)
        row(f"P(k), {side}²", 1, ours, "Pylians", seconds(partial(Pk_library.Pk_plane, delta, box, "None", 1, False)))
        row(f"P(k), {side}²", 1, ours, "NumPy", seconds(partial(numpy_power, statistics, delta)))
        row(f"All eight, {side}²", 1, criterion("all", side, 1), "NumPy", seconds(partial(statistics, delta)))

    path = draw(512, 256)
    with multiprocessing.Pool(2) as pool:
        theirs = seconds(lambda: pool.starmap(measure_half, [(path, 0), (path, 1)]), 3)
    ours = seconds(lambda: psigan("measure", path, "--box-size", 1000, "--bins", "paper", "--redshift", 0), 3)
    row("`psigan measure`, 256 maps of 512²", 2, ours, "NumPy", theirs)

    other, stored = draw(512, 256, 2), folder / "stored.json"
    psigan("measure", path, "--box-size", 1000, "--json", stored)
    with multiprocessing.Pool(2) as pool:
        theirs = seconds(lambda: pool.starmap(measure_gate, [(path, stored), (other, stored)]), 3)
    ours = seconds(lambda: psigan("compare", other, "--reference", path, "--box-size", 1000), 3)
    row("`psigan compare`, 256 maps of 512² a side", 2, ours, "NumPy", theirs)

    positions = np.random.default_rng(1).random((256**3, 3), np.float32)
    serial = seconds(lambda: MAS_library.MA(positions, np.zeros((256,) * 3, np.float32), 1.0, "PCS"), 3)
    row("PCS, 256³ particles at random", 1, criterion("pcs", 256, 1), "Pylians", serial)
    threaded = seconds(lambda: MAS_library.PCSc3D(positions, np.zeros((256,) * 3, np.float32), 1.0, 2), 3)
    row("PCS, 256³ particles at random", 2, criterion("pcs", 256, 2), "Pylians", min(serial, threaded))


if __name__ == "__main__":
    # Let the peers reuse freed memory, as psigan's allocator does: M_TRIM_THRESHOLD and M_MMAP_MAX.
    ctypes.CDLL(None).mallopt(-1, 2**31 - 1)
    ctypes.CDLL(None).mallopt(-4, 0)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
