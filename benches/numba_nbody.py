"""psigan's P3M scheme in Numba and SciPy, for the fiducial cosmology: a peer for speed, and a cross-check.

It has the same mesh, pair forces and steps. Its start is of first order and its Green's function is the plain one.
"""

from typing import Any

import numba
import numpy as np
from scipy import fft, integrate, special

RANGE, SOFTENING, START, STEPS, OMEGA_M = 2.66, 0.22, 30, 72, 0.3175
F = np.float32
compiled: Any = numba.njit(fastmath=True, parallel=True, error_model="numpy")
inlined: Any = numba.njit(fastmath=True, forceinline=True)
prange: Any = numba.prange


def _spline(x: Any) -> Any:
    d = F(x - F(int(x + F(0.5))))
    return F(0.5) * (F(0.5) - d) ** 2, F(0.75) - d * d, F(0.5) * (F(0.5) + d) ** 2


spline = inlined(_spline)


def _sort(x: Any, p: Any, side: int, cells: int) -> Any:
    """The particles in order of their cells, and where each cell starts."""
    keys, starts = np.empty(x.shape[1], np.int32), np.zeros(cells**3 + 1, np.int32)
    for i in prange(len(keys)):
        key = 0
        for axis in range(3):
            key = key * cells + min(int(x[axis, i] * cells / side), cells - 1)
        keys[i] = key
    for i in range(len(keys)):
        starts[keys[i] + 1] += 1
    starts = np.cumsum(starts)
    free, sorted_x, sorted_p = starts.copy(), np.empty_like(x), np.empty_like(p)
    for i in range(len(keys)):
        for axis in range(3):
            sorted_x[axis, free[keys[i]]], sorted_p[axis, free[keys[i]]] = x[axis, i], p[axis, i]
        free[keys[i]] += 1
    return sorted_x, sorted_p, starts


def _paint(x: Any, starts: Any, side: int, cells: int) -> Any:
    """Sheets of cells that are two apart share no node."""
    density, wrap = np.zeros((side, side, side), F), (np.arange(side + 4) - 2) % side
    for first in range(3):
        for number in prange(cells // 2 if first < 2 else cells % 2):
            sheet = 2 * number + first if first < 2 else cells - 1
            for i in range(starts[sheet * cells**2], starts[(sheet + 1) * cells**2]):
                u = spline(x[0, i])
                v = spline(x[1, i])
                w = spline(x[2, i])
                a, b, c = int(x[0, i] + F(0.5)) + 1, int(x[1, i] + F(0.5)) + 1, int(x[2, i] + F(0.5)) + 1
                for j in range(3):
                    for k in range(3):
                        for m in range(3):
                            density[wrap[a + j], wrap[b + k], wrap[c + m]] += u[j] * v[k] * w[m]
    return density


def _kick(x: Any, p: Any, starts: Any, phi: Any, cells: int, factor: Any) -> None:
    side = len(phi)
    wrap, slope = (np.arange(side + 4) - 2) % side, np.empty((side, side, side, 3), F)
    near, far, pair = F(2 / 3), F(1 / 12), F(8 / (4 * np.pi))
    for a in prange(side):
        for b in range(side):
            for c in range(side):
                j, k, m = wrap[a : a + 5], wrap[b : b + 5], wrap[c : c + 5]
                slope[a, b, c, 0] = near * (phi[j[3], b, c] - phi[j[1], b, c]) - far * (
                    phi[j[4], b, c] - phi[j[0], b, c]
                )
                slope[a, b, c, 1] = near * (phi[a, k[3], c] - phi[a, k[1], c]) - far * (
                    phi[a, k[4], c] - phi[a, k[0], c]
                )
                slope[a, b, c, 2] = near * (phi[a, b, m[3]] - phi[a, b, m[1]]) - far * (
                    phi[a, b, m[4]] - phi[a, b, m[0]]
                )
    ball = (F(35 / 8 / RANGE**3), F(-42 / 8 / RANGE**5), F(15 / 8 / RANGE**7))
    for sheet in prange(cells):
        # A cell's neighbours are gathered once, so that each of its particles has one vectorised loop.
        around = np.empty((3, x.shape[1]), F)
        xs, ys, zs = around[0], around[1], around[2]
        for cell in range(sheet * cells**2, (sheet + 1) * cells**2):
            if starts[cell] == starts[cell + 1]:
                continue
            count = 0
            for a in range(sheet - 1, sheet + 2):
                for b in range(cell // cells % cells - 1, cell // cells % cells + 2):
                    for c in range(cell % cells - 1, cell % cells + 2):
                        ta, tb, tc = (a >= cells) - (a < 0), (b >= cells) - (b < 0), (c >= cells) - (c < 0)
                        other = ((a - ta * cells) * cells + b - tb * cells) * cells + c - tc * cells
                        for n in range(starts[other], starts[other + 1]):
                            xs[count], ys[count] = x[0, n] + F(ta * side), x[1, n] + F(tb * side)
                            zs[count] = x[2, n] + F(tc * side)
                            count += 1
            for i in range(starts[cell], starts[cell + 1]):
                here = (x[0, i], x[1, i], x[2, i])
                fx = fy = fz = F(0)
                for n in range(count):
                    dx, dy, dz = xs[n] - here[0], ys[n] - here[1], zs[n] - here[2]
                    r2 = max(dx * dx + dy * dy + dz * dz, F(SOFTENING**2))
                    pull = pair * max(F(1) / (r2 * np.sqrt(r2)) - (ball[0] + r2 * (ball[1] + r2 * ball[2])), F(0))
                    fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
                u = spline(here[0])
                v = spline(here[1])
                w = spline(here[2])
                d, e, f = int(here[0] + F(0.5)) + 1, int(here[1] + F(0.5)) + 1, int(here[2] + F(0.5)) + 1
                for r in range(3):
                    for s in range(3):
                        for t in range(3):
                            at = (wrap[d + r], wrap[e + s], wrap[f + t])
                            share = u[r] * v[s] * w[t]
                            fx += share * slope[at[0], at[1], at[2], 0]
                            fy += share * slope[at[0], at[1], at[2], 1]
                            fz += share * slope[at[0], at[1], at[2], 2]
                p[0, i], p[1, i], p[2, i] = p[0, i] + factor * fx, p[1, i] + factor * fy, p[2, i] + factor * fz


def _drift(x: Any, p: Any, factor: Any, side: Any) -> None:
    for axis in range(3):
        for i in prange(x.shape[1]):
            moved = x[axis, i] + factor * p[axis, i]
            x[axis, i] = moved - side * np.floor(moved / side)


sort, paint, kick, drift = map(compiled, (_sort, _paint, _kick, _drift))


def wavevectors(side: int) -> Any:
    k = (2 * np.pi * fft.fftfreq(side)).astype(F)
    return k[:, None, None], k[:, None], abs(k[: side // 2 + 1])


def growth(a: float) -> tuple[float, float]:
    """D, and the momentum a³ E dD/da."""

    def rate(a: float) -> float:
        return float(np.sqrt(OMEGA_M / a**3 + 1 - OMEGA_M))

    now, today = (2.5 * OMEGA_M * rate(b) * integrate.quad(lambda c: (c * rate(c)) ** -3, 0, b)[0] for b in (a, 1))
    return now / today, OMEGA_M / (a * rate(a)) * (2.5 * a - 1.5 * now) / today


def simulate(linear: Any) -> Any:
    """The particles today, as `[3, count]` in units of the box, from the linear δ."""
    count, side = len(linear), 2 * len(linear)
    done = np.arange(-1, 2 * STEPS + 1).clip(0) / (2 * STEPS)
    sizes, momenta = np.transpose([growth(a) for a in done + (1 - done) / (1 + START)]).astype(F)
    k, modes = wavevectors(count), fft.rfftn(linear)
    modes /= np.maximum(k[0] ** 2 + k[1] ** 2 + k[2] ** 2, 1e-20)
    modes[0, 0, 0] = modes[count // 2] = modes[:, count // 2] = modes[..., -1] = 0
    moves = np.array([2 * fft.irfftn(1j * along * modes).ravel() for along in k], F)
    x, p = (2 * np.indices((count,) * 3, F).reshape(3, -1) + sizes[0] * moves) % F(side), momenta[0] * moves

    k, cells = wavevectors(side), int(side / RANGE)
    reach = np.sqrt(k[0] ** 2 + k[1] ** 2 + k[2] ** 2).clip(1e-3) * RANGE
    window = (np.sinc(k[0] / (2 * np.pi)) * np.sinc(k[1] / (2 * np.pi)) * np.sinc(k[2] / (2 * np.pi))) ** 6
    green = (8 * RANGE**2 * 105 * special.spherical_jn(3, reach.astype(float)) / reach**5 / window).astype(F)
    green[0, 0, 0] = 0
    for step in range(STEPS):
        x, p, starts = sort(x, p, side, cells)
        modes = fft.rfftn(paint(x, starts, side, cells), overwrite_x=True, workers=2)
        modes *= green
        before, now, middle, after = range(2 * step, 2 * step + 4)
        factor = (momenta[middle] - momenta[before]) / sizes[now]
        kick(x, p, starts, fft.irfftn(modes, overwrite_x=True, workers=2), cells, factor)
        drift(x, p, (sizes[after] - sizes[now]) / momenta[middle], F(side))
    return x / side
