"""Infers σ8 from one dark-matter slab, with a neural posterior that the `sbi` package trains on generated maps."""

import numpy as np
import psigan
import torch
from numpy.typing import NDArray
from sbi.inference import NPE
from sbi.neural_nets import MDNConfig
from sbi.utils import BoxUniform

PIXELS = 64
PRIOR = BoxUniform(torch.tensor([0.62]), torch.tensor([0.98]))


def simulate(theta: torch.Tensor, seed: int) -> torch.Tensor:
    """The mean of one map for each σ8, and its power in six bands."""
    maps = psigan.generate(sigma_8=theta[:, 0].numpy(), redshift=0.5, pixels=PIXELS, seed=seed)
    power = psigan.measure(maps, box_size=PIXELS * 1000 / 512)["power"]["maps"]
    bands = [np.log(band.mean(1)) for band in np.array_split(power, 6, 1)]
    return torch.from_numpy(np.column_stack([maps.mean((1, 2)), *bands]))


def infer(training: int = 600, held_out: int = 100) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The true σ8 of some new maps, and samples of each one's posterior."""
    torch.manual_seed(1)
    theta, truth = PRIOR.sample((training,)), PRIOR.sample((held_out,))
    inference = NPE(PRIOR, density_estimator=MDNConfig(), show_progress_bars=False)
    inference.append_simulations(theta, simulate(theta, seed=1)).train()
    samples = inference.build_posterior().sample_batched((200,), simulate(truth, seed=2), show_progress_bars=False)
    return truth[:, 0].numpy(), samples[..., 0].T.numpy()


if __name__ == "__main__":
    true, drawn = infer()
    print(f"\nσ8 = {drawn[0].mean():.3f} ± {drawn[0].std():.3f}, and the truth is {true[0]:.3f}")
