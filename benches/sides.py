"""The Python package's and the peers' sides of run.py: `sides.py WHO WORK INPUT SIDE COUNT`.

It does the work once for each line that it reads, and answers with the seconds that it took.
Each side imports only what it needs.
"""

import contextlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Job = Callable[[], object]
WHO, WORK, INPUT = sys.argv[1:4]
SIDE, COUNT = map(int, sys.argv[4:])
BOX = SIDE * 1000 / 512
MAPS: Any = np.load(INPUT) if INPUT.endswith(".npy") else None
OTHERS: Any = np.load(f"other-{INPUT}") if WORK == "compare" else None


def package() -> Job:
    import psigan

    def simulate() -> None:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            psigan.simulate(folder, particles=SIDE, box_size=BOX, seed=1)

    jobs: dict[str, Job] = {
        "power": lambda: psigan.measure(MAPS, box_size=BOX, config="power.toml"),
        "bispectra": lambda: psigan.measure(MAPS, box_size=BOX, config="bispectra.toml"),
        "compare": lambda: psigan.compare(MAPS, OTHERS, box_size=BOX),
        "lognormal": lambda: psigan.lognormal(power=INPUT, depth=62.5, pixels=SIDE, count=COUNT, box_size=BOX, seed=1),
        "grid": lambda: psigan.grid(INPUT, pixels=SIDE),
        "simulate": simulate,
        "emulate": lambda: psigan.emulate(MAPS, box_size=BOX, redshift=0, seed=1),
        "generate": lambda: psigan.generate(redshift=0, pixels=SIDE, count=COUNT, seed=1),
        "flow": lambda: psigan.emulate(MAPS, model="convergence", arcmin=True, box_size=6 * SIDE, redshift=1),
    }
    return jobs[WORK]


def save() -> None:
    """Puts the input on the disk, as a command does with its output."""
    with tempfile.TemporaryFile(dir=".") as file:
        np.save(file, MAPS)
        file.flush()
        os.fsync(file.fileno())


def half(first: int) -> None:
    """Plans, and then does every other map."""
    from numpy_gate import Gate
    from numpy_lognormal import Lognormal
    from numpy_statistics import Power, Triangles
    from scipy import fft

    work: Callable[[Any], object]
    if WORK == "lognormal":
        draw, generator = Lognormal(np.loadtxt(INPUT), 62.5, SIDE, BOX), np.random.default_rng(first)
        for _ in range(first, COUNT, 2):
            draw(generator)
        return
    if WHO == "Pylians":
        from Pk_library import Pk_plane

        work = lambda delta: Pk_plane(delta, BOX, "None", 1, False)
    elif WORK == "power":
        power = Power(SIDE, BOX)
        work = lambda delta: power(fft.rfft2(delta))
    elif WORK == "bispectra":
        one, two = (Triangles(SIDE, BOX, sides, 0.08, 10) for sides in ((0.4, 0.6), (0.4, 0.4)))
        work = lambda delta: (one(spectrum := fft.rfft2(delta)), two(spectrum))
    else:
        with open("stored.json") as stored:
            work = Gate(SIDE, BOX, json.load(stored)["bins"])
    for stack in (MAPS, OTHERS)[: 1 + (OTHERS is not None)]:
        for delta in stack[first::2]:
            work(delta)


def map_by_map() -> Job:
    if WORK == "compare":
        import psigan

        psigan.measure(OTHERS[:2], box_size=BOX, json="stored.json")
    pool = multiprocessing.get_context("fork").Pool(2)
    return lambda: pool.map(half, (0, 1), 1)


def particles() -> Job:
    import h5py
    import MAS_library

    def read() -> tuple[Any, float]:
        with h5py.File(INPUT) as snapshot:
            return snapshot["PartType1/Coordinates"][:], snapshot["Header"].attrs["BoxSize"].item()

    def assign(positions: Any, box: float) -> Any:
        # Its threaded PCSc3D is slower on two cores than this is on one.
        cube = np.zeros((SIDE,) * 3, np.float32)
        MAS_library.MA(positions, cube, box, "PCS")
        return cube

    def grid() -> Any:
        cube = assign(*read())
        cube /= cube.mean()
        cube -= 1
        return cube

    held = read()
    jobs: dict[str, Job] = {"read": read, "assign": lambda: assign(*held), "grid": grid}
    return jobs[WORK]


def simulation() -> Job:
    import psigan
    from numba_nbody import simulate

    with tempfile.TemporaryDirectory() as folder:
        psigan.simulate(folder, particles=SIDE, box_size=BOX, seed=1, steps=1)
        linear = np.load(f"{folder}/linear_field.npy")
    return lambda: simulate(linear)


def networks() -> Job:
    import torch
    import torch_psigan
    import torch_shipped

    if WORK in ("emulate", "flow"):
        model = torch_shipped.Compact(SIDE, 0) if WORK == "emulate" else torch_shipped.Flow(SIDE, 1)
        # Small batches stay in the cache.
        batches = torch.from_numpy(MAPS).split(max(1, 2**16 // SIDE**2))
        return torch.inference_mode()(lambda: [model(batch) for batch in batches])
    if WORK == "flow-step":
        return torch_shipped.Flow(SIDE, 1).trainer(*torch.from_numpy(MAPS[:8]).log1p().split(4))
    generator, critic, batch = torch_psigan.example(6 if WORK == "paper-step" else COUNT, SIDE, 1)
    both = [network.to(memory_format=torch.channels_last) for network in (generator, critic)]
    if WORK != "paper-step":
        return torch.inference_mode()(lambda: generator(batch["maps"], batch["labels"]))
    optimisers = [torch.optim.Adam(network.parameters(), 1e-4, (0.5, 0.9), fused=True) for network in both]

    def step() -> None:
        torch_psigan.backward(generator, critic, batch)
        for network, optimiser in zip(both, optimisers, strict=True):
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1000)
            optimiser.step()
            optimiser.zero_grad()

    return step


def main() -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        makers = {"psigan": package, "Numba": simulation, "PyTorch": networks, "Psi-GAN": networks}
        job = save if WORK == "save" else makers.get(WHO, particles if INPUT.endswith(".hdf5") else map_by_map)()
        for _ in sys.stdin:
            began = time.perf_counter()
            job()
            print(time.perf_counter() - began, file=answers, flush=True)


if __name__ == "__main__":
    main()
