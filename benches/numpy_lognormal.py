"""Lognormal slabs in NumPy and SciPy: a peer for speed. Unlike psigan, it does not check its spectrum."""

import numpy as np
from numpy_statistics import Map, Values, index_radii
from scipy import fft


class Lognormal:
    def __init__(self, table: Values, depth: float, side: int, box: float) -> None:
        k, cell = index_radii(side) * (2 * np.pi / box), (box / side) ** 2
        nodes, t = np.linspace(0, k.max(), 1024), (np.arange(400) + 0.5) / 400
        u = 100 * t**2
        volume = np.exp(np.interp(np.log(np.hypot(nodes[:, None], 2 * u / depth)), *np.log(table.T)))
        slab = volume @ (np.sinc(u / np.pi) ** 2 * t / 2) * (2 / (np.pi * depth))
        correlation = np.log1p(fft.irfft2(np.interp(k, nodes, slab) / cell))
        self.gains = np.sqrt(fft.rfft2(correlation).real.clip(0)).astype(np.float32)
        self.shift, self.side = np.float32(correlation[0, 0] / 2), side

    def __call__(self, generator: np.random.Generator) -> Map:
        modes = fft.rfft2(generator.standard_normal((self.side, self.side), np.float32), overwrite_x=True)
        modes *= self.gains
        field: Map = fft.irfft2(modes, overwrite_x=True)
        field -= self.shift
        np.exp(field, out=field)
        field -= 1
        return field
