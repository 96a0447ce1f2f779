"""Times the paper's networks, and generate, beside PyTorch's, in one run: python benches/networks.py [cpu|cuda]

It prints rows of docs/speed.md. Run it on a quiet machine, after `cargo build --bins --examples`.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from safetensors.torch import load_file, save_file
from torch_psigan import backward, example, for_psigan

BUILD = Path(__file__).resolve().parent.parent / "target/debug"
DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cpu"
COUNT = 32


def seconds(work: Callable[[], object]) -> float:
    """The median after a warm-up. Each piece of work ends by reading its result."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def run(folder: Path, program: str, *arguments: object) -> None:
    subprocess.run([str(BUILD / program), *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL, check=True)


def row(work: str, ours: float, theirs: float) -> None:
    print(f"| {work} | {DEVICE} | {1e3 * ours:.4g} | PyTorch | {1e3 * theirs:.4g} | {theirs / ours:.1f}× |", flush=True)


def generate(folder: Path, side: int) -> None:
    generator, critic, batch = example(1, side, 1)
    save_file({name: value.contiguous() for name, value in for_psigan(generator, critic, batch).items()}, folder / "in")
    run(folder, "examples/paper_networks", "generate", DEVICE, "settings.toml", "in", "out")
    found = load_file(folder / "out")
    generator.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with torch.inference_mode():

        def work() -> torch.Tensor:
            return generator.forward(batch["maps"].to(DEVICE), batch["labels"].to(DEVICE)).cpu()

        theirs = seconds(work)
        row(f"Generator, {side}²", float(found["seconds"].median()), theirs)
        if side == 512:
            whole = ["generate", "--redshift", 0, "--count", COUNT, "--device", DEVICE, "--seed", 1, "-o", "maps.npy"]
            row("`psigan generate`, each map of 512²", seconds(lambda: run(folder, "psigan", *whole)) / COUNT, theirs)
        expected = work().permute(0, 2, 3, 1)
    print(f"They differ by {(found['generated'] - expected).norm() / expected.norm():.1e}", file=sys.stderr)


def step(folder: Path, side: int) -> None:
    shape = ["--pixels", side, "--box-size", side * 1000 / 512, "--count", 8, "--depth", 62.5]
    run(folder, "psigan", "lognormal", "--power", "pk.txt", *shape, "--seed", 1, "-o", "maps.h5")
    options = ["--preset", "paper", "--config", "settings.toml", "--device", DEVICE, "--redshift", 0, "--seed", 1]
    options += ["--checkpoint-seconds", 3600]
    run(folder, "psigan", "train", "maps.h5", *options, "--steps", 5 if DEVICE == "cpu" else 12, "-o", f"model-{side}")
    ends = [float(line.split(",")[1]) for line in (folder / f"model-{side}/training.csv").read_text().splitlines()[2:]]
    ours = median(later - earlier for earlier, later in pairwise(ends))

    generator, critic, batch = example(6, side, 1)
    networks = [network.to(DEVICE, memory_format=torch.channels_last) for network in (generator, critic)]  # type: ignore[call-overload]
    optimisers = [torch.optim.Adam(network.parameters(), 1e-4, (0.5, 0.9), fused=True) for network in networks]

    def work() -> None:
        terms = backward(generator, critic, {name: value.to(DEVICE) for name, value in batch.items()})
        for network, optimiser in zip(networks, optimisers, strict=True):
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1000)
            optimiser.step()
            optimiser.zero_grad()
        terms.cpu()

    row(f"Training step, six maps of {side}²", ours, seconds(work))


def main(folder: Path) -> None:
    # On a GPU both then multiply large matrices in TF32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    (folder / "settings.toml").write_text("[critic]\npretrained = ''\n[training]\nepoch_steps = 1000\n")
    run(folder, "psigan", "power", "-o", "pk.txt")
    for side in (200, 512):
        generate(folder, side)
    for side in (128,) if DEVICE == "cpu" else (128, 512):
        step(folder, side)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
