"""The peers that benches/run.py times do the work that psigan does."""

import MAS_library
import numpy as np
import psigan
import torch
from numba_nbody import simulate
from numpy_lognormal import Lognormal
from torch_shipped import Compact, Flow


def miss(found, expected):
    return np.std(found - expected) / np.std(expected)


def test_the_flow_in_pytorch_gives_the_same_maps():
    maps = psigan.generate(model="convergence", redshift=1, pixels=64, count=2, seed=1)
    ours = psigan.emulate(maps, model="convergence", redshift=1, arcmin=True, box_size=384)
    assert miss(Flow(64, 1)(torch.from_numpy(maps)).numpy(), ours) < 1e-3 < miss(maps, ours) / 50


def test_the_generator_in_pytorch_differs_only_as_another_seed_does():
    maps = psigan.lognormal(like=psigan.generate(redshift=0, pixels=128, count=4, seed=1), box_size=250, seed=1)
    ours, again = (np.log1p(psigan.emulate(maps, redshift=0, box_size=250, seed=seed)) for seed in (1, 2))
    torch.manual_seed(1)
    theirs = Compact(128, 0)(torch.from_numpy(maps)).log1p().numpy()
    assert miss(theirs, ours) < 1.1 * miss(again, ours) < miss(np.log1p(maps), ours) / 2


def test_lognormal_maps_in_numpy_have_the_same_spectrum():
    k = np.geomspace(1e-4, 100, 300)
    table = np.transpose([k, 2e6 * k / (1 + (k / 0.02) ** 2.4)])
    draw, generator = Lognormal(table, 62.5, 64, 125), np.random.default_rng(1)
    stacks = [
        [draw(generator) for _ in range(400)],
        psigan.lognormal(power=table, depth=62.5, pixels=64, box_size=125, count=400, seed=1),
    ]
    theirs, ours = (psigan.measure(maps, box_size=125)["power"] for maps in stacks)
    assert np.all(abs(theirs["mean"] - ours["mean"]) < 4 * np.hypot(theirs["error"], ours["error"]))


def test_the_simulation_in_numba_makes_the_same_box(tmp_path):
    (snapshot,) = psigan.simulate(tmp_path, particles=24, box_size=24 * 1000 / 512, seed=1)
    theirs = np.zeros((24,) * 3, np.float32)
    MAS_library.MA(simulate(np.load(tmp_path / "linear_field.npy")).T.copy(), theirs, 1.0, "PCS")
    assert miss(theirs - 1, psigan.grid(snapshot, pixels=24)) < 0.2
