"""Pairing against POT, and convergence maps against a Limber integral."""

import json

import h5py
import numpy as np
import ot
from astropy.cosmology import FlatLambdaCDM
from conftest import ROOT
from scipy.interpolate import RegularGridInterpolator
from scipy.signal.windows import tukey

EDGES = np.array([120, 200, 320, 500, 750])


def test_pairing_costs_what_pots_does():
    # cargo test keeps this file equal to what the solver gives.
    golden = json.loads((ROOT / "golden/assignment.snap").read_text().splitlines()[-1])
    costs = ot.dist(*np.reshape(golden["points"], (2, -1, 3)))
    assert sorted(golden["pairing"]) == list(range(300))
    assert np.isclose(costs[range(300), golden["pairing"]].mean(), ot.emd2([], [], costs), rtol=1e-12)


def spectrum(maps, side, window=1.0):
    """The wavenumber and the mean power of each mode."""
    pixels = maps.shape[-1]
    along = 2 * np.pi * np.fft.fftfreq(pixels, side / pixels)
    modes = np.fft.fft2((maps - maps.mean((1, 2), keepdims=True)) * window)
    power = (abs(modes) ** 2).mean(0) * side**2 / pixels**4 / np.mean(np.square(window))
    return np.hypot(*np.meshgrid(along, along)), power


def limber(shard, multipoles, sources):
    """C(ell) from the box's own P(k, z), which is that of its modes across each axis."""
    side, redshifts = shard.attrs["box_size"].item(), np.sort(shard.attrs["redshifts"])
    omega_m, tables = shard.attrs["omega_m"].item(), []
    for redshift in redshifts[redshifts <= sources]:
        slabs = shard[f"z={redshift:g}/truth"][:]
        k, power = spectrum(slabs.reshape(3, -1, *slabs.shape[1:]).mean(1), side)
        ring = np.rint(k * side / (2 * np.pi)).astype(int).ravel()
        k, power = (np.bincount(ring, x.ravel())[1:] / np.bincount(ring)[1:] for x in (k, power))
        tables.append(np.log(power * side))
    axes = (-np.log1p(redshifts[redshifts <= sources]), k)
    table = RegularGridInterpolator(axes, np.array(tables), bounds_error=False, fill_value=-np.inf)
    z = np.linspace(0, sources, 401)
    chi = FlatLambdaCDM(H0=100, Om0=omega_m).comoving_distance(z).value
    kernel = 1.5 * omega_m / 2997.92458**2 * (1 + z) * (1 - chi / chi[-1])
    points = np.broadcast_arrays(-np.log1p(z), multipoles[:, None] / np.maximum(chi, 1))
    return np.trapezoid(kernel**2 * np.exp(table(tuple(points))), chi)


def over_limber(shard, maps, degrees):
    """The maps' power in each band, over the Limber integral's."""
    taper = tukey(maps.shape[-1], 0.3)
    ell, power = spectrum(maps, np.radians(degrees), np.outer(taper, taper))
    grid = np.linspace(EDGES[0], EDGES[-1], 200)
    ratio = power / np.interp(ell, grid, limber(shard, grid, 1.0))
    return np.array([ratio[np.digitize(ell, EDGES) == band].mean() for band in range(1, len(EDGES))])


def test_convergence_spectrum_is_the_limber_integral(psigan, tmp_path):
    simulation = "--simulate 1 --reserved-boxes 0 --particles 64 --box-size 250 --steps 16 --test-fraction 1"
    psigan("dataset", *simulation.split(), "--redshift", "0,0.15,0.35,0.5,0.65,0.85,1", "-o", "box")
    psigan("convergence", "box", "--split", "test", "--redshift", 1, "--count", 400, "--seed", 1, "-o", "maps")
    with h5py.File(next((tmp_path / "box").glob("*.h5"))) as shard, h5py.File(tmp_path / "maps/truth.h5") as maps:
        ratios = over_limber(shard, maps["maps"][:], 12.8)
    assert np.all(abs(ratios - 1) < 0.05), ratios
