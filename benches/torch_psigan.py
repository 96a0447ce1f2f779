"""Psi-GAN in PyTorch, written from Bhambra et al. 2024, to check and time psigan's against."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def convolution(inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1, bias: bool = True) -> nn.Conv2d:
    mode: Literal["circular", "zeros"] = "circular" if side > 2 else "zeros"
    return nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, groups=groups, bias=bias, padding_mode=mode)


def join(maps: Tensor, embedding: Tensor) -> Tensor:
    joined = torch.cat([maps, embedding[:, :, None, None].expand(-1, -1, *maps.shape[2:])], 1)
    return joined.contiguous(memory_format=torch.channels_last)


def wrap(maps: Tensor, border: int) -> Tensor:
    return F.pad(maps, (border,) * 4, mode="circular").contiguous(memory_format=torch.channels_last)


class Conditioning(nn.Module):
    def __init__(self, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(6, hidden), nn.Linear(hidden, outputs)

    def forward(self, labels: Tensor) -> Tensor:
        return self.second.forward(F.gelu(self.first(labels)))


class ConvNeXt(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(channels, channels, 9, groups=channels)
        self.norm = nn.LayerNorm(channels, 1e-6)
        self.widen, self.narrow = nn.Linear(channels, 4 * channels), nn.Linear(4 * channels, channels)
        self.scale = nn.Parameter(torch.full((channels,), 1e-6))

    def forward(self, maps: Tensor) -> Tensor:
        hidden = F.gelu(self.widen(self.norm(self.depthwise(wrap(maps, 4)).permute(0, 2, 3, 1))))
        return maps + (self.narrow.forward(hidden) * self.scale).permute(0, 3, 1, 2)


class Stage(nn.Module):
    """A down block, an up block if it has a skip, or the bottleneck if it has no inputs."""

    def __init__(self, inputs: int, outputs: int, skip: bool = False) -> None:
        super().__init__()
        if inputs:
            self.norm = nn.LayerNorm(inputs, 1e-6)
            self.convolution = nn.Conv2d(inputs + outputs, outputs, 3) if skip else nn.Conv2d(inputs, outputs, 2, 2)
        self.blocks = nn.Sequential(*(ConvNeXt(outputs) for _ in range(3)))

    def forward(self, maps: Tensor, skip: Tensor | None = None) -> Tensor:
        maps = self.norm(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        if skip is not None:
            finer = F.interpolate(wrap(maps, 2), scale_factor=2, mode="bicubic")[..., 4:-4, 4:-4]
            maps = wrap(torch.cat([finer, skip], 1), 1)
        output: Tensor = self.blocks(self.convolution(maps))
        return output


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conditioning = nn.ModuleList(Conditioning(*sizes) for sizes in [(6, 8), (8, 16), (8, 16), (6, 8)])
        self.entry = convolution(9, 64, 3)
        self.down = nn.ModuleList(Stage(width, 2 * width) for width in (64, 128, 256))
        self.middle = Stage(0, 528)
        self.up = nn.ModuleList(Stage(*widths, skip=True) for widths in [(544, 256), (256, 128), (128, 64)])
        self.exit = convolution(72, 1, 1)

    def forward(self, maps: Tensor, labels: Tensor) -> Tensor:
        embeddings, skips = [block(labels) for block in self.conditioning], []
        maps = self.entry(join(maps, embeddings[0]))
        for stage in self.down:
            skips.append(maps)
            maps = stage(maps)
        maps = join(self.middle.blocks(join(maps, embeddings[1])), embeddings[2])
        for stage in self.up:
            maps = stage(maps, skips.pop())
        return self.exit.forward(join(maps, embeddings[3])).clamp(-20, 10)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, width, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = convolution(width, width, 3, stride, bias=False), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = convolution(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)
        shortcut = [convolution(inputs, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)]
        self.downsample = nn.Sequential(*(shortcut if inputs != 4 * width else []))

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu())).relu()
        return F.relu(self.bn3(self.conv3(inner)) + self.downsample(maps))


class ResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, inputs = convolution(3, 64, 7, 2, bias=False), nn.BatchNorm2d(64), 64
        for stage, depth in enumerate([3, 4, 6, 3]):
            width = 64 << stage
            rest = (Bottleneck(4 * width, width, 1) for _ in range(depth - 1))
            self.add_module(f"layer{stage + 1}", nn.Sequential(Bottleneck(inputs, width, 2 if stage else 1), *rest))
            inputs = 4 * width
        self.fc = nn.Linear(2048, 1000)

    def forward(self, maps: Tensor) -> Tensor:
        maps = F.max_pool2d(wrap(self.bn1(self.conv1(maps)).relu(), 1), 3, 2)
        for stage in range(4):
            maps = self.get_submodule(f"layer{stage + 1}")(maps)
        return self.fc.forward(maps.mean((2, 3)))


class Critic(nn.Module):
    """Use it in eval mode, which freezes the batch statistics."""

    ring: Tensor
    share: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.conditioning = nn.ModuleList([Conditioning(8, 2), Conditioning(8, 16)])
        self.resnet = ResNet50()
        self.head = nn.ModuleList([nn.Linear(1000 + side // 2 + 16, 256), nn.Linear(256, 1)])
        # Each conjugate pair of modes counts once, and so does a mode that is its own conjugate.
        k = torch.fft.fftfreq(side, 1 / side, dtype=torch.float64).round()
        ring = (k[:, None] ** 2 + k[None] ** 2).sqrt().long().flatten()
        own = k % (side // 2) == 0
        weight = torch.where(own[:, None] & own[None], 1.0, 0.5).flatten()
        self.register_buffer("ring", ring, persistent=False)
        self.register_buffer("share", weight / torch.bincount(ring, weight)[ring], persistent=False)

    def log_power(self, maps: Tensor) -> Tensor:
        """Up to a constant, which cancels between a map and its partner."""
        modes = torch.view_as_real(torch.fft.fft2(maps.expm1())).square().sum(-1).flatten(1)
        side = maps.shape[-1]
        return modes.new_zeros(len(maps), side).index_add(1, self.ring, modes * self.share)[:, 1 : side // 2 + 1].log()

    def forward(self, maps: Tensor, partners: Tensor, labels: Tensor) -> Tensor:
        features = self.resnet(join(maps, self.conditioning[0](labels)))
        joined = torch.cat([features, self.log_power(maps) - partners, self.conditioning[1](labels)], 1)
        score: Tensor = self.head[1](F.gelu(self.head[0](joined)))
        return score


def backward(generator: Generator, critic: Critic, batch: dict[str, Tensor]) -> Tensor:
    """Leaves each network's gradient in it, and gives the two mean scores, the penalty and the pixel term."""
    lognormal, truth, labels = batch["maps"], batch["truth"], batch["labels"]
    partners, generated = critic.log_power(lognormal), generator(lognormal, labels)
    fake = generated.detach().requires_grad_()
    scores = critic(torch.cat([fake, truth]), partners.repeat(2, 1), labels.repeat(2, 1)).view(2, -1).mean(1)
    mixed = torch.lerp(generated.detach(), truth, batch["mix"].view(-1, 1, 1, 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(mixed, partners, labels).sum(), mixed, create_graph=True)
    penalty = 10 * (slope.flatten(1).norm(dim=1) - 1).square().mean()
    (scores[0] - scores[1] + penalty).backward()
    pixel = 100 * (generated - truth).square().mean()
    (pixel - (generated * fake.grad).sum()).backward()
    return torch.stack([*scores, penalty, pixel]).detach()


def as_psigan(named: Iterable[tuple[str, Tensor]], prefix: str) -> dict[str, Tensor]:
    """Weights, or their gradients, as psigan's matrices."""
    tensors, matrices = dict(named), {}
    for name, value in tensors.items():
        layer, part = name.rsplit(".", 1)
        if part == "scale" or value.dim() > 1 or part == "bias" and tensors[f"{layer}.weight"].dim() > 1:
            value = value.permute(2, 3, 1, 0) if value.dim() == 4 else value.t()
            matrices[prefix + name] = value.reshape(-1, value.shape[-1])
        elif part == "weight":
            rows = (f"{layer}.{row}" for row in ("weight", "bias", "running_mean", "running_var"))
            matrices[prefix + layer] = torch.stack([tensors[row] for row in rows if row in tensors])
    return {name: value.detach().float().cpu().contiguous() for name, value in matrices.items()}


def example(count: int, side: int, seed: int) -> tuple[Generator, Critic, dict[str, Tensor]]:
    """Networks in which every weight matters, as it does not at the start of training, and a batch."""
    torch.manual_seed(seed)
    generator, critic = Generator(), Critic(side).eval()
    for name, value in [*generator.state_dict().items(), *critic.state_dict().items()]:
        if value.dim() == 1:
            value += 0.3 * torch.rand_like(value) - (0 if name.endswith(("scale", "var")) else 0.15)
    for layer in critic.resnet.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data *= 2
    maps, truth = 0.5 * torch.randn(2, count, 1, side, side)
    batch = {"maps": maps, "truth": truth, "labels": 0.1 + 0.8 * torch.rand(count, 6), "mix": torch.rand(count)}
    return generator, critic, batch


def for_psigan(generator: Generator, critic: Critic, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """What examples/paper_networks.rs reads."""
    tensors = {
        name: (value.permute(0, 2, 3, 1) if value.dim() == 4 else value).clone() for name, value in batch.items()
    }
    for prefix, network in [("generator.", generator), ("critic.", critic)]:
        tensors |= as_psigan(network.state_dict().items(), prefix)
    return tensors
