"""Fits the correction to Eisenstein and Hu's transfer function that `psigan power` embeds.

    python scripts/fit_transfer.py CACHE_DIR

writes src/cosmology/transfer.f32, and fixtures/camb_power.json with cosmologies left out of the
fit. CAMB's runs are kept in CACHE_DIR, so a second call is quick. It needs camb and scipy.

In units of 1/Mpc the transfer function depends only on the two physical densities. Against
x = k s, with s the sound horizon, the baryon wiggles line up, so the correction at each x is a
smooth function of ln(omega_b) and ln(f_b): a Chebyshev series. It is a factor, not a logarithm,
because T changes sign where most of the matter is baryons. src/cosmology/linear.rs must use the
same nodes, ranges and formulae.
"""

import itertools
import json
import sys
from pathlib import Path

import camb
import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

Array = NDArray[np.float64]

ROOT = Path(__file__).resolve().parent.parent
BARYONS = (0.007, 0.06)
FRACTION = (0.055, 0.72)
DEGREE = 9
# Nodes are equal steps in ln x + 16 atan(x / 40), which follows the wiggles where they are strong.
X_RANGE = (0.02, 1400.0)
X_NODES = 384
HYPERCUBE = [(0.1, 0.5), (0.03, 0.07), (0.5, 0.9), (0.8, 1.2), (0.6, 1.0)]
THETA = 2.7255 / 2.7


def sound_horizon(matter: float, baryons: float) -> float:
    """Eisenstein & Hu 1998, eqs. 2 to 6, in Mpc."""
    z_equal = 2.5e4 * matter / THETA**4
    k_equal = 0.0746 * matter / THETA**2
    b1 = 0.313 * matter**-0.419 * (1 + 0.607 * matter**0.674)
    b2 = 0.238 * matter**0.223
    z_drag = 1291 * matter**0.251 / (1 + 0.659 * matter**0.828) * (1 + b1 * baryons**b2)
    drag, equal = (31.5e3 * baryons / THETA**4 / z for z in (z_drag, z_equal))
    ratio = (np.sqrt(1 + drag) + np.sqrt(drag + equal)) / (1 + np.sqrt(equal))
    return float(2 / (3 * k_equal) * np.sqrt(6 / equal) * np.log(ratio))


def smooth_transfer(k: Array, matter: float, baryons: float) -> Array:
    """Eisenstein & Hu 1998, eqs. 28 to 30, with k in 1/Mpc.

    Their alpha reaches zero just past the hypercube, and that pole would spoil the series.
    """
    alpha = np.exp(-baryons / matter)
    x = k * sound_horizon(matter, baryons)
    q = k * THETA**2 / (matter * (alpha + (1 - alpha) / (1 + (0.43 * x) ** 4)))
    log = np.log(2 * np.e + 1.8 * q)
    return np.asarray(log / (log + (14.2 + 731 / (1 + 62.5 * q)) * q**2))


def run_camb(cache: Path, matter: float, baryons: float, hubble: float, n_s: float) -> tuple[CubicSpline, float]:
    """T against ln k at z = 0, with k in 1/Mpc; P = k^n_s T^2 in Mpc^3. Also sigma_8."""
    path = cache / f"{matter:.9f}_{baryons:.9f}_{hubble:.6f}_{n_s:.6f}.npz"
    if not path.exists():
        settings = camb.set_params(
            H0=100 * hubble,
            ombh2=baryons,
            omch2=matter - baryons,
            mnu=0.0,
            num_massive_neutrinos=0,
            nnu=3.046,
            ns=n_s,
            WantCls=False,
            AccuracyBoost=2,
            lAccuracyBoost=2,
        )
        k_max = 1.1 * X_RANGE[1] / sound_horizon(matter, baryons)
        settings.set_matter_power(redshifts=[0.0], kmax=k_max, k_per_logint=100, silent=True)
        settings.Transfer.high_precision = True
        results = camb.get_results(settings)
        k, _, power = results.get_linear_matter_power_spectrum(hubble_units=False, k_hunit=False)
        sign = np.sign(results.get_matter_transfer_data().transfer_z("delta_tot"))
        np.savez(path, k=k, transfer=sign * np.sqrt(power[0] / k**n_s), sigma_8=results.get_sigma8_0())
    run = np.load(path)
    return CubicSpline(np.log(run["k"]), run["transfer"]), float(run["sigma_8"])


def x_nodes() -> Array:
    fine = np.geomspace(*X_RANGE, 1_000_000)
    place = np.log(fine) + 16 * np.arctan(fine / 40)
    return np.asarray(np.interp(np.linspace(place[0], place[-1], X_NODES), place, fine))


def fit(cache: Path) -> Array:
    """The coefficients of T / smooth T: a row for each term, a column for each x."""
    x = x_nodes()
    nodes = np.cos(np.pi * (np.arange(DEGREE + 2) + 0.5) / (DEGREE + 2))
    terms = [(i, j) for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)]
    design, corrections = [], []
    # Where T changes sign, near the hypercube's corner of (0.1, 0.07, 0.5), it is needed more exactly.
    near_zero = list(itertools.product(np.linspace(-0.42, 0.1, 8), np.linspace(0.91, 1, 6)))
    weights = np.repeat([1, 5], [len(nodes) ** 2, len(near_zero)])[:, None]
    for u, v in [*itertools.product(nodes, nodes), *near_zero]:
        baryons, fraction = (low * (high / low) ** ((t + 1) / 2) for t, (low, high) in ((u, BARYONS), (v, FRACTION)))
        matter = baryons / fraction
        k = x / sound_horizon(matter, baryons)
        transfer, _ = run_camb(cache, matter, baryons, np.sqrt(matter / 0.3), 1.0)
        correction = transfer(np.log(k)) / smooth_transfer(k, matter, baryons)
        corrections.append(correction / correction[0])
        along_u, along_v = chebvander([u, v], DEGREE)
        design.append([along_u[i] * along_v[j] for i, j in terms])
    return np.asarray(np.linalg.lstsq(weights * np.array(design), weights * np.array(corrections), rcond=None)[0])


def left_out(cache: Path) -> dict[str, object]:
    """All corners in (Omega_m, Omega_b, h), and random points inside."""
    corners = [
        [*corner, *np.array(HYPERCUBE[3:])[[0, 1], [i % 2, i // 2 % 2]]]
        for i, corner in enumerate(itertools.product(*HYPERCUBE[:3]))
    ]
    lows, highs = np.transpose(HYPERCUBE)
    inside = np.random.default_rng(1).uniform(lows, highs, (16, 5)).round(4).tolist()
    k = np.array([float(f"{k:.5e}") for k in np.geomspace(1e-3, 5, 300)])
    runs = []
    for omega_m, omega_b, hubble, n_s, sigma_8 in corners + inside:
        transfer, reached = run_camb(cache, omega_m * hubble**2, omega_b * hubble**2, hubble, n_s)
        power = (k * hubble) ** n_s * transfer(np.log(k * hubble)) ** 2 * hubble**3 * (sigma_8 / reached) ** 2
        runs.append(
            {"cosmology": [omega_m, omega_b, hubble, n_s, sigma_8], "power": [float(f"{p:.5e}") for p in power]}
        )
    return {"camb": camb.__version__, "k": k.tolist(), "runs": runs}


def main() -> None:
    cache = Path(sys.argv[1])
    cache.mkdir(parents=True, exist_ok=True)
    fit(cache).astype("<f4").tofile(ROOT / "src/cosmology/transfer.f32")
    (ROOT / "fixtures/camb_power.json").write_text(json.dumps(left_out(cache), separators=(",", ":")))


if __name__ == "__main__":
    main()
