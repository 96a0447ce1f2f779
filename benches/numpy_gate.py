"""The rest of the gate's statistics in vectorised NumPy and SciPy: a peer for speed, and a cross-check.

It uses psigan's algorithms where NumPy can: coarse grids for scattering, and one histogram for all
the thresholds of a Minkowski count. Maps are square, with a side of 128 or more that is a power of two.
"""

import itertools
from typing import Any

import numpy as np
from numpy_statistics import Map, Modes, Statistics, Values, highest_neighbours, index_radii
from scipy import fft

EDGES = (0, 1, 2, 4, 8, 12, 16)


class Scattering:
    def __init__(self, side: int) -> None:
        self.filters = []
        for j in range(4):
            rows, cols = np.meshgrid(*[fft.fftfreq(side >> j, 1 / (side >> j))] * 2, indexing="ij")
            octaves = np.log2(np.maximum(np.hypot(rows, cols), 1e-9) / (side / 4 / 2**j))
            angles = np.arctan2(cols, rows) - np.pi / 4 * np.arange(4)[:, None, None]
            radial = np.where(abs(octaves) < 1, np.cos(np.pi / 2 * octaves), 0)
            self.filters.append((2 * radial * np.cos(angles).clip(0) ** 3).astype(np.float32))

    @staticmethod
    def whole(half: Modes, side: int) -> Modes:
        """All the modes that a grid of this side holds, from a real transform."""
        rows = fft.fftfreq(side, 1 / side).astype(int)
        return np.concatenate([half[..., rows, : side // 2], half[..., -rows, side // 2 : 0 : -1].conj()], -1)

    def moduli(self, half: Modes, filters: Map) -> Map:
        modes = self.whole(half, filters.shape[-1]) * filters
        return np.asarray(np.abs(fft.ifft2(modes, norm="forward", overwrite_x=True)))

    def __call__(self, spectrum: Modes) -> tuple[Values, Values]:
        first, second = [], []
        for j, filters in enumerate(self.filters):
            moduli = self.moduli(spectrum, filters) / np.float32(len(spectrum) ** 2)
            first.append(moduli.mean())
            envelopes = fft.rfft2(moduli, norm="forward")
            for wider, turn in itertools.product(self.filters[j + 1 :], (0, 2)):
                second.append(self.moduli(envelopes, np.roll(wider, turn, 0)).mean() / first[-1])
        return np.array(first), np.array(second)


class Gate:
    """In the bins that `psigan measure --json` stored."""

    def __init__(self, side: int, box: float, bins: dict[str, Any]) -> None:
        self.eight, self.scattering, self.pixel = Statistics(side, box, 0.08, 10), Scattering(side), box / side
        self.edges = {kind: np.array(bins[kind]["edges"], np.float32) for kind in ("pixels", "peaks", "minima")}
        radii = index_radii(side)
        self.shells = [
            (radii >= max(a * side / 48, 0.5)) & (radii < b * side / 48) for a, b in itertools.pairwise(EDGES)
        ]
        triples = itertools.combinations_with_replacement(range(6), 3)
        self.triples = [(a, b, c) for a, b, c in triples if EDGES[c] < EDGES[a + 1] + EDGES[b + 1]]
        self.triples.sort(key=lambda t: sum(EDGES[t[0] : t[0] + 2]) / sum(EDGES[t[2] : t[2] + 2]))

        y, x = np.meshgrid(abs(fft.fftfreq(side, 1 / side)), np.arange(side // 2 + 1), indexing="ij")
        near_diagonal = (x + y) ** 2 > 2 * np.maximum(x, y) ** 2
        bands = np.minimum(8 * radii // side, 4)
        self.sectors = (6 * bands + 2 * np.where(x == y, 2, y > x) + near_diagonal).astype(np.intp).ravel()
        self.weights = (radii * np.where(x == 0, 0.5, 1)).astype(np.float32).ravel()
        self.norms = np.bincount(self.sectors, self.weights)[:24].reshape(4, 3, 2)

    def minkowski(self, levels: Any) -> list[Values]:
        padded = np.pad(levels, (0, 1), "wrap")
        p, q, r, s = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
        lows, highs = (np.minimum(p, s), np.minimum(q, r)), (np.maximum(p, s), np.maximum(q, r))
        each, one = np.minimum(*highs), np.maximum(*lows)
        kinds = (p, np.minimum(*lows), np.maximum(*highs), each, one, np.maximum(each, one))
        thresholds = range(len(self.edges["pixels"]))
        shares = np.array([[np.count_nonzero(kind > t) for t in thresholds] for kind in kinds]) / p.size
        corner, every, some, each, one, either = shares
        return [
            corner,
            np.pi / 16 * (some - every + either - each) / self.pixel,
            (some + every - each - one) / 4 / self.pixel**2,
        ]

    def bicoherence(self, spectrum: Modes) -> Values:
        fields = np.stack([fft.irfft2(spectrum * shell, overwrite_x=True).ravel() for shell in self.shells])
        rms = np.sqrt(np.einsum("ij,ij->i", fields, fields) / fields.shape[1])
        sums = {(a, b): fields[b:] @ (fields[a] * fields[b]) for a, b in {triple[:2] for triple in self.triples}}
        return np.array([sums[a, b][c - b] / fields.shape[1] / (rms[a] * rms[b] * rms[c]) for a, b, c in self.triples])

    def anisotropy(self, spectrum: Modes) -> list[Values]:
        squares = (spectrum.real**2 + spectrum.imag**2).ravel()
        sums = np.bincount(self.sectors, self.weights * squares)[:24].reshape(4, 3, 2)
        pairs = (sums.sum(2)[:, :2] / self.norms.sum(2)[:, :2], sums.sum(1) / self.norms.sum(1))
        return [2 * (pair[:, 0] - pair[:, 1]) / pair.sum(1) for pair in pairs]

    def __call__(self, delta: Map) -> dict[str, Values]:
        spectrum, levels = fft.rfft2(delta), np.zeros(delta.shape, np.uint8)
        for edge in self.edges["pixels"]:
            levels += (delta >= edge).view(np.uint8)
        found = self.eight.of_modes(spectrum)
        found |= {f"minkowski_{order}": values for order, values in enumerate(self.minkowski(levels))}
        found["pixel_counts"] = -np.diff([1, *found["minkowski_0"], 0]) * delta.size
        for key, kind, sign in (("peak_counts", "peaks", 1), ("minima_counts", "minima", -1)):
            values = delta[(signed := sign * delta) > highest_neighbours(signed)]
            found[key] = np.histogram(values, [-np.inf, *self.edges[kind], np.inf])[0].astype(float)
        found["scattering_1"], found["scattering_2"] = self.scattering(spectrum)
        found["bicoherence"] = self.bicoherence(spectrum)
        found["anisotropy_xy"], found["anisotropy_diagonal"] = self.anisotropy(spectrum)
        steps = [np.abs(np.roll(delta, -1, axis) - delta) for axis in (0, 1)]
        found["seam"] = np.array([steps[axis].take(-1, axis).mean() / steps[axis].mean() for axis in (0, 1)])
        found["peak_tail"] = np.sort(np.partition(delta.ravel(), -64)[-64:])[[-1, -4, -16, -64]] - delta.mean()
        return found
