"""Times each feature through the library, the command and Python, beside its fastest peer: python benches/run.py

It builds psigan, installs it in this Python, and rewrites the table in docs/speed.md. Run it on a quiet machine
that has tests/peers/requirements.txt. Given the names of some works, it only prints their rows.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "target/release"
PIXEL = 1000 / 512
MARK = "<!-- table -->\n"
HEADER = (
    "| Work | Library | Command | Python | Peer | Its time | Ratio | On one thread | GB |\n"
    "|---|--:|--:|--:|---|--:|--:|--:|--:|\n"
)


@dataclass(frozen=True)
class Work:
    """`command` is empty where there is none. `source` makes the input. A size is a side and a count."""

    title: str
    source: str
    command: str
    peers: tuple[str, ...]
    sizes: tuple[tuple[int, int], ...]


MAPS = "lognormal --power pk.txt --depth 62.5 --pixels {side} --count {count} --box-size {box} --seed {seed} -o {input}"
SKY = "generate --model convergence --redshift 1 --pixels {side} --count {count} --seed 1 -o {input}"
BOX = "simulate --particles {count} --box-size {spread} --redshift 3 --start 3 --steps 1 --seed 1 -o {input}"
SIMULATE = "simulate --particles {side} --box-size {box} --seed 1 -o out"
TRAIN = "train {input} --box-size {box} --redshift 0 --seed 1 --checkpoint-seconds 3600 -o out --preset "
WORKS = {
    "power": Work(
        "P(k), {count} × {side}²",
        MAPS,
        "measure {input} --box-size {box} --config power.toml",
        ("NumPy", "Pylians"),
        ((128, 1000), (500, 100), (2048, 8)),
    ),
    "bispectra": Work(
        "B and Q, {count} × {side}²",
        MAPS,
        "measure {input} --box-size {box} --config bispectra.toml",
        ("NumPy",),
        ((128, 1000), (500, 100)),
    ),
    "compare": Work(
        "The gate, {count} × {side}² a side",
        MAPS,
        "compare {input} --reference other-{input} --box-size {box}",
        ("NumPy",),
        ((128, 256), (512, 32)),
    ),
    "lognormal": Work(
        "Lognormal maps, {count} × {side}²",
        "",
        MAPS.replace("{seed} -o {input}", "1 -o out.npy"),
        ("NumPy",),
        ((128, 1000), (1000, 32)),
    ),
    "read": Work("Reading {count}³ particles", BOX, "", ("h5py",), ((100, 100), (216, 216))),
    "assign": Work("PCS, {count}³ particles", BOX, "", ("Pylians",), ((100, 100), (256, 216))),
    "grid": Work(
        "Both, {count}³ particles",
        BOX,
        "grid {input} --pixels {side} -o out.npy",
        ("Pylians",),
        ((100, 100), (256, 216)),
    ),
    "simulate": Work("Simulating {side}³ particles", "", SIMULATE, ("Numba",), ((32, 1), (60, 1))),
    "emulate": Work(
        "Emulating {count} × {side}²",
        MAPS,
        "emulate {input} --box-size {box} --redshift 0 --seed 1 -o out.npy",
        ("PyTorch",),
        ((128, 64), (1000, 2)),
    ),
    "generate": Work(
        "Generating {count} × {side}²",
        "",
        "generate --redshift 0 --pixels {side} --count {count} --seed 1 -o out.npy",
        ("Psi-GAN",),
        ((72, 8), (512, 4)),
    ),
    "flow": Work(
        "The flow, {count} × {side}²",
        SKY,
        "emulate {input} --model convergence --arcmin --box-size {arcmin} --redshift 1 -o out.npy",
        ("PyTorch",),
        ((128, 8), (300, 2)),
    ),
    "paper": Work("Psi-GAN's generator, {side}²", "", "", ("PyTorch",), ((96, 1), (200, 1))),
    "paper-step": Work(
        "A step of Psi-GAN, 6 × {side}²", MAPS, TRAIN + "paper --config paper.toml --steps 3", ("PyTorch",), ((64, 8),)
    ),
    "flow-step": Work(
        "A step of a flow, 4 × {side}²", MAPS, TRAIN + "flow --steps 8", ("PyTorch",), ((64, 32), (200, 32))
    ),
}


def start(command: list[str], threads: int) -> subprocess.Popen[str]:
    """A process that can use only so many cores."""
    names = ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
    # The peers reuse freed memory, as psigan's allocator does.
    limits = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_MMAP_MAX_": "0"}
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads])), *command]
    environment = os.environ | limits | dict.fromkeys(names, str(threads))
    return subprocess.Popen(pinned, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> float:
    """Waits for it, and gives its peak memory in GB."""
    assert process.stdin and process.stdout
    process.stdin.close()
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    # A verdict of inconclusive is 3.
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise RuntimeError(f"{process.args!r} failed\n{printed}")
    return usage.ru_maxrss / 1e6


class Served:
    """A process that works once for each line, and answers with its seconds."""

    def __init__(self, command: list[str], threads: int) -> None:
        self.process = start(command, threads)
        self.once()

    def once(self) -> float:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def finish(self) -> float:
        return finish(self.process)


def psigan(line: str, threads: int = 2) -> tuple[float, float]:
    """The seconds and GB of one command."""
    subprocess.run(["rm", "-rf", "out", "out.npy"], check=True)
    began = time.perf_counter()
    memory = finish(start([str(BUILD / "psigan"), *line.split()], threads))
    return time.perf_counter() - began, memory


class Commanded:
    """A command's seconds, or those of one step of its training."""

    def __init__(self, line: str, threads: int) -> None:
        self.line, self.threads, self.memory = line, threads, 0.0
        if not line.startswith("train"):
            self.once()

    def once(self) -> float:
        seconds, self.memory = psigan(self.line, self.threads)
        if not self.line.startswith("train"):
            return seconds
        ends = [float(row.split(",")[1]) for row in Path("out/training.csv").read_text().splitlines()[1:]]
        return median(later - earlier for earlier, later in pairwise(ends))

    def finish(self) -> float:
        return self.memory


def medians(sides: dict[str, Served | Commanded]) -> dict[str, float]:
    """They take turns, so that a machine whose speed drifts slows all alike."""
    rounds: list[list[float]] = []
    began = time.perf_counter()
    while len(rounds) < 25 and time.perf_counter() - began < (25 if len(rounds) < 5 else 6):
        rounds.append([side.once() for side in sides.values()])
    return dict(zip(sides, map(median, zip(*rounds, strict=True)), strict=True))


def row(name: str, side: int, count: int) -> str:
    work = WORKS[name]
    path = {MAPS: f"maps-{side}-{count}.npy", SKY: f"sky-{side}.npy", BOX: f"box-{count}"}.get(work.source, "pk.txt")
    words = {"side": side, "count": count, "box": side * PIXEL, "spread": count * PIXEL, "arcmin": 6 * side}
    for seed, made in enumerate([path, f"other-{path}"] if name == "compare" else [path], 1):
        if not Path(made).exists():
            psigan(work.source.format(**words, seed=seed, input=made))
    if work.source == BOX:
        path += "/snapshot_z3.hdf5"
    arguments, line = [name, path, str(side), str(count)], work.command.format(**words, input=path)
    script, timed = [sys.executable, str(ROOT / "benches/sides.py")], [str(BUILD / "examples/timed"), *arguments]

    sides: dict[str, Served | Commanded] = {peer: Served([*script, peer, *arguments], 2) for peer in work.peers}
    if line:
        sides["command"] = Commanded(line, 2)
    if "out.npy" in line:
        sides["saving"] = Served([*script, "NumPy", "save", "out.npy", "0", "0"], 2)
    if name.endswith("step"):
        sides["alone"] = Commanded(line, 1)
    else:
        sides |= {"library": Served(timed, 2), "alone": Served(timed, 1)}
        if line:
            sides["python"] = Served([*script, "psigan", *arguments], 2)
    times, memory = medians(sides), {key: side.finish() for key, side in sides.items()}

    peer, ours = min(work.peers, key=times.__getitem__), ("library", "command", "python")
    gains = [(times[peer] + times.get("saving", 0) * (key == "command")) / times[key] for key in ours if key in times]
    ratios = "–".join(dict.fromkeys(f"{gain:.1f}" for gain in (min(gains), max(gains))))
    shown = {key: f"{1e3 * seconds:.{0 if seconds > 0.02 else 1}f}" for key, seconds in times.items()}
    cells = [*(shown.get(key, "") for key in ours), peer, shown[peer], f"{ratios}×", shown["alone"]]
    return f"| {work.title.format(**words)} | {' | '.join(cells)} | {memory['command' if line else 'library']:.2f} |\n"


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--bins", "--example", "timed"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run([sys.executable, "-m", "maturin", "build", "--release", "-o", wheels], cwd=ROOT, check=True)
        install = ["install", "--quiet", "--force-reinstall", "--no-deps", *Path(wheels).glob("*.whl")]
        subprocess.run([sys.executable, "-m", "pip", *map(str, install)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--built", action="store_true", help="use the build and the package that are there")
    arguments = parser.parse_args()
    if not arguments.built:
        build()
    table = HEADER
    print(HEADER, end="")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("power.toml").write_text("statistics = ['power']\n")
        Path("bispectra.toml").write_text("statistics = ['bispectrum_1', 'bispectrum_2']\n")
        Path("paper.toml").write_text("[critic]\npretrained = ''\n[training]\nepoch_steps = 1000\n")
        psigan("power -o pk.txt")
        for name in arguments.works or WORKS:
            for size in WORKS[name].sizes:
                table += (line := row(name, *size))
                print(line, end="", flush=True)
        os.chdir(ROOT)
    if not arguments.works:
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        table = f"The CPU was {named[1] if named else platform.machine()}. Times are in milliseconds.\n\n{table}\n"
        page = ROOT / "docs/speed.md"
        before, _, after = page.read_text().split(MARK)
        page.write_text(f"{before}{MARK}{table}{MARK}{after}")


if __name__ == "__main__":
    main()
