"""The shipped compact generator and flow in PyTorch, with their weights: peers for speed, and cross-checks.

They take batches of square maps, whose side is a multiple of 8 for the generator, at the fiducial cosmology.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, fft
from torch.nn import functional as F

MODELS = Path(__file__).resolve().parent.parent / "models"
FIDUCIAL = [0.3175, 0.049, 0.6711, 0.9624, 0.834]


class Network:
    """Maps are `[batch, rows, cols, channels]`."""

    def __init__(self, path: Path, side: int) -> None:
        self.weights, self.side = load_file(path), side
        down, across = 2 * math.pi * fft.fftfreq(side)[:, None], 2 * math.pi * fft.rfftfreq(side)[None]
        self.k = (down, across)
        radii = (fft.fftfreq(side, 1 / side).round().double()[:, None] ** 2 + torch.arange(side // 2 + 1) ** 2).sqrt()
        self.ring, self.copies = radii.long(), torch.ones(radii.shape)
        self.copies[:, [0, -1]] = 0.5
        self.copies[:: side // 2, :: side // 2] = 1
        self.modes = torch.bincount(self.ring.flatten(), self.copies.flatten())
        self.over_nyquist = self.ring_means(radii.float()[None])[0] / (side / 2)
        self.hats = (1 - ((self.over_nyquist / 2**0.5).sqrt() * 11 - torch.arange(12)[:, None]).abs()).relu()

    def ring_means(self, values: Tensor) -> Tensor:
        sums = values.new_zeros(len(values), len(self.modes))
        return sums.index_add_(1, self.ring.flatten(), (values * self.copies).flatten(1)) / self.modes

    def linear(self, name: str, values: Tensor) -> Tensor:
        return F.linear(values, self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"][0])

    def embed(self, row: Tensor) -> Tensor:
        return F.silu(self.linear("embed.second", F.silu(self.linear("embed.first", row))))

    def convolve(self, name: str, maps: Tensor) -> Tensor:
        maps = torch.cat([maps[:, -1:], maps, maps[:, :1]], 1)
        maps = torch.cat([maps[:, :, -1:], maps, maps[:, :, :1]], 2)
        kernel = self.weights[f"{name}.weight"].view(3, 3, maps.shape[-1], -1).permute(3, 2, 0, 1)
        kernel = kernel.contiguous(memory_format=torch.channels_last)
        return F.conv2d(maps.permute(0, 3, 1, 2), kernel, self.weights[f"{name}.bias"][0]).permute(0, 2, 3, 1)

    def modulated(self, name: str, maps: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.linear(f"{name}.film", embedding)[:, None, None].chunk(2, -1)
        return self.convolve(name, F.silu(torch.addcmul(shift, maps, 1 + scale), inplace=True))

    def residual(self, name: str, maps: Tensor, embedding: Tensor) -> Tensor:
        return maps + self.modulated(f"{name}.second", self.modulated(f"{name}.first", maps, embedding), embedding)

    def gains(self, knots: Tensor, first: list[Tensor]) -> Tensor:
        return knots.view(len(knots), len(first), 12) @ self.hats + torch.stack(first)


class Flow(Network):
    def __init__(self, side: int, redshift: float) -> None:
        super().__init__(path := MODELS / "convergence/generator.safetensors", side)
        with safe_open(path, "pt") as file:  # type: ignore[no-untyped-call,unused-ignore]
            card = json.loads(file.metadata()["psigan"])
        centre, gain, fit = (torch.tensor(card["space"][key]) for key in ("centre", "gain", "fit"))
        self.row = (torch.tensor([redshift, *FIDUCIAL]) - centre) * gain
        self.level, self.log_rms = torch.cat([torch.ones(1), self.row, self.row**2]) @ fit
        self.steps, k = card["run"]["recipe"]["flow"]["solver_steps"], self.over_nyquist
        bells = [(1.3, 8), (2, 50), (3, 400), (1, 8), (2, 100)]
        self.first = [0 * k, 3 * k, *(height * (-rate * k * k).exp() for height, rate in bells)]

    def velocity(self, field: Tensor, time: Tensor) -> Tensor:
        angle = math.pi * time
        clock = torch.stack([4 * time - 2, 2 * angle.sin() - 1, (2 * angle).sin(), angle.cos()], 1)
        embedding = self.embed(torch.cat([self.row.expand(len(time), -1) / 2, clock], 1))
        gains = self.gains(0.3 * self.linear("knots", embedding), self.first)[..., self.ring]
        modes = fft.rfft2(field)
        views = fft.irfft2(modes[:, None] * gains[:, 1:5])
        maps = self.convolve("entry", torch.cat([field[..., None], views.permute(0, 2, 3, 1)], -1))
        for block in range(2):
            maps = self.residual(f"block{block}", maps, embedding)
        outputs = 0.3 * self.modulated("exit", maps, embedding).permute(0, 3, 1, 2)
        filtered: Tensor = fft.irfft2(modes * gains[:, 0] + (fft.rfft2(outputs[:, 1:]) * gains[:, 5:]).sum(1))
        return outputs[:, 0] + filtered

    def __call__(self, maps: Tensor) -> Tensor:
        field, length = (maps - self.level) / self.log_rms.exp(), 1 / self.steps
        for step in range(self.steps):
            end, slope = field, torch.zeros(())
            for reach, weight in ((0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1, 1 / 6)):
                slope = self.velocity(field + reach * length * slope, torch.tensor([(step + reach) * length]))
                end = end + weight * length * slope
            field = end
        return torch.addcmul(self.level, field, self.log_rms.exp())

    def trainer(self, sources: Tensor, targets: Tensor) -> Callable[[], None]:
        """A step of flow matching, on maps that are already paired."""
        parameters = [weight.requires_grad_() for weight in self.weights.values()]
        optimiser = torch.optim.Adam(parameters, 1e-4, fused=True)

        def step() -> None:
            time = torch.rand(len(sources))
            sin, cos = (wave(math.pi / 2 * time)[:, None, None] for wave in (torch.sin, torch.cos))
            miss = self.velocity(cos * sources + sin * targets, time) - math.pi / 2 * (cos * targets - sin * sources)
            torch.autograd.backward(
                miss.square().mean() + miss.diff(dim=1).square().mean() + miss.diff().square().mean()
            )
            torch.nn.utils.clip_grad_norm_(parameters, 40)
            optimiser.step()
            optimiser.zero_grad()

        return step


def fold(maps: Tensor) -> Tensor:
    return torch.unflatten(torch.unflatten(maps, 1, (-1, 2)), 3, (-1, 2)).transpose(2, 3).flatten(3)


def unfold(maps: Tensor) -> Tensor:
    return torch.unflatten(maps, 3, (2, 2, -1)).transpose(2, 3).flatten(1, 2).flatten(2, 3)


def pattern(maps: Tensor, period: int) -> Tensor:
    """The mean at each place in a cell, for `[batch, rows, cols, ...]`."""
    cells = torch.unflatten(torch.unflatten(maps, 1, (-1, period)), 3, (-1, period))
    return cells.mean(1, True).mean(3, True).expand_as(cells).reshape(maps.shape)


def unit(density: Tensor) -> Tensor:
    return density / density.mean((1, 2), True)


class Compact(Network):
    def __init__(self, side: int, redshift: float) -> None:
        super().__init__(MODELS / "generator.safetensors", side)
        scaled = (torch.tensor(FIDUCIAL) - torch.tensor([0.3, 0.05, 0.7, 1, 0.8])) / torch.tensor(
            [0.2, 0.02, 0.2, 0.2, 0.2]
        )
        self.labels, k = torch.cat([scaled, torch.tensor([2 / (1 + redshift) - 1])]), self.over_nyquist
        self.first = [0.6 * (-k * k).exp(), 0.5 + 0 * k, (-8 * k * k).exp() * k / (k + 0.1), (-2 * k * k).exp()]
        (a, b), (c, d) = self.k, (torch.where(along.abs() > 3.1415, 0, along) for along in self.k)
        squared = (a * a + b * b).clamp(1e-12)
        even = [torch.ones_like(squared), (a * a - b * b) / squared, 2 * c * d / squared]
        self.pull = torch.stack([1j * c / squared, 1j * d / squared])
        self.kernels = torch.stack([*even, *self.pull, *even, *torch.broadcast_tensors(1j * c, 1j * d)])
        place = torch.where(
            32 * k < 7, 32 * k, 7 + ((32 * k).clamp(7, 18) / 7).log() / 0.15 + (32 * k - 18).relu() / 2.7
        )
        self.bands = (1 - (place.clamp(max=23) - torch.arange(24)[:, None]).abs()).relu()

    def paint(self, moves: Tensor, mass: Tensor) -> Tensor:
        side, whole = self.side, moves.round()
        off, index = moves - whole, torch.arange(side)
        shares = (0.5 * (0.5 - off) ** 2, 0.75 - off * off, 0.5 * (0.5 + off) ** 2)
        places = ((whole[:, 0].long() + index[:, None]) % side * side + (whole[:, 1].long() + index) % side).flatten(1)
        painted = torch.zeros_like(mass)
        for row in range(3):
            down = mass * shares[row][:, 0]
            for col in range(3):
                part = torch.zeros_like(mass).flatten(1).scatter_add_(1, places, (down * shares[col][:, 1]).flatten(1))
                painted += part.view_as(mass).roll((row - 1, col - 1), (1, 2))
        return painted

    def log_field(self, log: Tensor) -> Tensor:
        contrast = log.std((1, 2), correction=0, keepdim=True)
        embedding = self.embed(torch.cat([self.labels.expand(len(log), -1), (2.5 * contrast[:, 0]).log()], 1))
        gains = (self.gains(self.linear("knots", embedding), self.first) * (self.over_nyquist > 0))[..., self.ring]
        modes = fft.rfft2(log)
        moves, mass = fft.irfft2((modes * gains[:, 0])[:, None] * self.pull), fft.irfft2(modes * gains[:, 1]).exp()
        warped = (self.paint(moves, mass) + 0.05).log()
        scaled = warped / contrast
        filtered = (fft.rfft2(scaled)[:, None] * gains[:, 2:])[:, :, None] * self.kernels.unflatten(0, (2, 5))
        a, b = fft.irfft2(filtered).unbind(1)
        p = (a * b / 2).unbind(1)
        channels = [scaled, a[:, 0] ** 2 / 2, a[:, 0], b[:, 0], p[0], p[1] + p[2], p[3] + p[4], torch.randn_like(log)]
        maps, skips = self.convolve("entry", fold(torch.stack(channels, -1))), []
        for level in ("level0", "level1"):
            skips.append(self.residual(f"{level}.before", maps, embedding))
            maps = self.linear(f"{level}.down", fold(skips[-1]))
        maps = self.residual("middle", maps, embedding)
        for level in ("level1", "level0"):
            maps = self.residual(f"{level}.after", unfold(self.linear(f"{level}.up", maps)) + skips.pop(), embedding)
        outputs = unfold(self.modulated("exit", maps, embedding))
        outputs = ((outputs - pattern(outputs, 8)).permute(0, 3, 1, 2) * contrast[:, None]).contiguous()
        outputs[:, 0] += warped
        blurred, shares = outputs, self.weights["shares"].clamp(0, 0.98)
        for axis in (2, 3):
            blurred = (2 * blurred + blurred.roll(1, axis) + blurred.roll(-1, axis)) / 4
        outputs = outputs.lerp(blurred, shares[0])
        mass = outputs[:, 0].clamp(-25, 25).exp()
        return torch.lerp(mass, self.paint(outputs[:, 1:], mass), shares[1]).log()

    def power(self, modes: Tensor) -> Tensor:
        return self.ring_means(modes.real**2 + modes.imag**2)

    def __call__(self, delta: Tensor) -> Tensor:
        partner, log = unit(1 + delta), (1 + delta).clamp(1e-3).log()
        target, modes = self.power(fft.rfft2(partner)), self.bands * self.modes * (self.over_nyquist > 0)
        weights = (-(target @ modes.T / modes.sum(1)).log() @ self.bands).exp()

        def gains(spectrum: Tensor, power: float) -> Tensor:
            misses = ((self.power(spectrum) * weights) @ modes.T / ((target * weights) @ modes.T)).log() @ self.bands
            return (-power * misses.clamp(-2, 2)).exp()[:, self.ring]

        log = self.log_field(log - log.mean((1, 2), True))
        density, of_log = unit(log.exp()), fft.rfft2(log)
        for _ in range(2):
            of_log *= gains(fft.rfft2(density), 0.3)
            density = unit(fft.irfft2(of_log).exp())
        density *= pattern(partner, 4) / pattern(density, 4)
        for _ in range(3):
            spectrum = fft.rfft2(density - 1)
            density = unit((fft.irfft2(spectrum * gains(spectrum, 0.5)) + 1).maximum(0.6 * density))
        return density * (1 + delta.mean((1, 2), True)) - 1
