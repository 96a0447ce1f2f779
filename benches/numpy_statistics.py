"""The paper's eight statistics in vectorised NumPy and SciPy: a peer for speed, and a cross-check.

It works in single precision, plans once, and finds all angles of a bispectrum from three
transforms, as psigan does. Maps are square, of even side.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, optimize, special

Map = NDArray[np.float32]
Modes = NDArray[np.complex64]
Values = NDArray[np.float64]


def index_radii(side: int) -> Values:
    return np.asarray(np.hypot(fft.fftfreq(side, 1 / side)[:, None], np.arange(side // 2 + 1)))


def highest_neighbours(delta: Map) -> Map:
    padded = np.pad(delta, 1, "wrap")
    vertical = np.maximum(padded[:-2], padded[2:])
    columns = np.maximum(vertical, padded[1:-1])
    return np.asarray(np.maximum(vertical[:, 1:-1], np.maximum(columns[:, :-2], columns[:, 2:])))


class Triangles:
    """B and Q at each angle, on the smallest grid on which no triangle aliases."""

    def __init__(self, side: int, box: float, sides: tuple[float, float], width: float, angles: int) -> None:
        scale = 1000 / 512 * side / (2 * np.pi)
        (a, b), width = np.multiply(sides, scale), width * scale
        thirds = np.sqrt(a * a + b * b - 2 * a * b * np.cos(np.pi * (np.arange(angles) + 0.5) / angles))
        self.small = fft.next_fast_len(int(2 * (a + b) + 2 * width) + 2, real=True)
        radii = index_radii(self.small)
        shells = [np.nonzero((radii >= k - width / 2) & (radii < k + width / 2) & (radii > 0)) for k in (a, b, *thirds)]
        self.at = tuple(np.concatenate(axis) for axis in zip(*shells))
        self.source = (np.where(self.at[0] > self.small // 2, self.at[0] - self.small, self.at[0]), self.at[1])
        self.shell = np.repeat(np.arange(angles + 2), [len(rows) for rows, _ in shells])
        self.weight = np.where(self.at[1] == 0, 1, 2)
        self.same, self.unit = a == b, box**2 / side**4
        self.modes = np.bincount(self.shell, self.weight)
        self.triangles = self.sums(np.ones(len(self.shell), np.complex64)) * side**2 / box**2

    def sums(self, modes: Modes) -> Values:
        def filtered(shell: int) -> Map:
            kept, chosen = np.zeros((self.small, self.small // 2 + 1), np.complex64), self.shell == shell
            kept[self.at[0][chosen], self.at[1][chosen]] = modes[chosen]
            return np.asarray(fft.irfft2(kept, (self.small, self.small), overwrite_x=True))

        first = filtered(0)
        pairs = fft.rfft2(first * (first if self.same else filtered(1)))[self.at]
        return np.asarray(np.bincount(self.shell, self.weight * (pairs * modes.conj()).real)[2:], np.float64)

    def __call__(self, spectrum: Modes) -> tuple[Values, Values]:
        modes = spectrum[self.source]
        power = self.unit * np.bincount(self.shell, self.weight * np.abs(modes) ** 2) / self.modes
        b = self.unit * self.sums(modes) / self.triangles
        return b, b / (power[0] * power[1] + (power[0] + power[1]) * power[2:])


class Power:
    def __init__(self, side: int, box: float) -> None:
        weights = np.ones((side, side // 2 + 1), np.float32)
        weights[:, [0, -1]] = 0.5
        weights[:: side // 2, [0, -1]] = 1
        self.rings, self.weights = index_radii(side).astype(np.intp).ravel(), weights.ravel()
        self.unit = box**2 / side**4 / np.bincount(self.rings, self.weights)

    def __call__(self, spectrum: Modes) -> Values:
        squares = spectrum.real**2 + spectrum.imag**2
        return np.asarray(np.bincount(self.rings, self.weights * squares.ravel()) * self.unit)[1:]


class Statistics:
    """At the paper's bins for z = 0."""

    def __init__(self, side: int, box: float, width: float = 0.02, angles: int = 24) -> None:
        self.power = Power(side, box)
        self.triangles = [Triangles(side, box, sides, width, angles) for sides in ((0.4, 0.6), (0.4, 0.4))]

    @staticmethod
    def phases(spectrum: Modes) -> tuple[Values, Values]:
        units, half = spectrum * (1 / np.abs(spectrum)), len(spectrum) // 2
        down = np.roll(units, -1, 0) * units.conj()
        across = (units[:, 1:] * units[:, :-1].conj()).ravel()[1:]
        counts, kappas = np.zeros(32), []
        for pairs in (np.concatenate([down[:, 1:-1].ravel(), down[1:half, 0], down[:half, -1]]), across):
            mean = pairs.mean()
            cosines = (pairs * (mean.conj() / abs(mean))).real.clip(-0.9999, 1)
            counts += np.bincount((np.arccos(cosines) * np.float32(32 / np.pi)).astype(np.uint8), minlength=32)
            kappas.append(optimize.brentq(lambda k, r: special.i1e(k) / special.i0e(k) - r, 0, 1e3, (abs(mean),)))
        return np.concatenate([counts[::-1], counts]) / (counts.sum() * np.pi / 16), np.array(kappas)

    def of_modes(self, spectrum: Modes) -> dict[str, Values]:
        found = {"power": self.power(spectrum)}
        found["phase_differences"], found["von_mises_kappa"] = self.phases(spectrum)
        for label, triangles in enumerate(self.triangles, 1):
            found[f"bispectrum_{label}"], found[f"reduced_bispectrum_{label}"] = triangles(spectrum)
        return found

    def __call__(self, delta: Map) -> dict[str, Values]:
        places = ((np.log1p(delta) + np.float32(1.4)) * np.float32(64 / 2.8) + 1).clip(0, 65).astype(np.uint8)
        return self.of_modes(fft.rfft2(delta)) | {
            "pixel_counts": np.bincount(places.ravel(), minlength=66)[1:65].astype(float),
            "peak_counts": np.histogram(delta[delta > highest_neighbours(delta)], 64, (-0.6, 2))[0].astype(float),
        }
