"""Functions that make maps, and a flow's density and gradients."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ._call import call
from ._types import Field, Floats, Gradient, LogDensity, Maps, Path, Table

COLUMNS = ("redshift", "count", "omega_m", "omega_b", "hubble", "n_s", "sigma_8")


def generate(
    *,
    redshift: ArrayLike | None = None,
    count: ArrayLike | None = None,
    seed: int | None = None,
    pixels: int | None = None,
    omega_m: ArrayLike | None = None,
    omega_b: ArrayLike | None = None,
    hubble: ArrayLike | None = None,
    n_s: ArrayLike | None = None,
    sigma_8: ArrayLike | None = None,
    cosmologies: Table | None = None,
    same_phases: bool = False,
    noise: Maps | None = None,
    model: Path | None = None,
    device: str = "cpu",
    shape_noise: float | None = None,
    galaxies: float | None = None,
    mask: Maps | None = None,
) -> Floats:
    """N-body-like maps, `[count, pixels, pixels]`. By default that is one of 512², for Quijote's fiducial cosmology.

    Lists for the redshift, the count or any parameter make a table, as `cosmologies` does. Its rows' maps
    follow one another, and are independent unless `same_phases` is set.
    """
    options = dict(locals())
    if columns := {name: options.pop(name) for name in COLUMNS if np.ndim(options[name]) > 0}:
        if cosmologies is not None:
            raise TypeError(f"with cosmologies, {', '.join(columns)} must be a column there or a single number")
        options["cosmologies"] = columns
    return cast(Floats, call("generate", options))


def emulate(
    maps: Maps,
    *,
    seed: int | None = None,
    inverse: bool = False,
    redshift: float | None = None,
    labels: Table | None = None,
    omega_m: float | None = None,
    omega_b: float | None = None,
    hubble: float | None = None,
    n_s: float | None = None,
    sigma_8: float | None = None,
    model: Path | None = None,
    device: str = "cpu",
    box_size: float | None = None,
    field: Field | None = None,
    mean_density: float | None = None,
    dataset: str | None = None,
    arcmin: bool = False,
    shape_noise: float | None = None,
    galaxies: float | None = None,
    mask: Maps | None = None,
) -> Floats:
    """An N-body-like map for each lognormal one."""
    return cast(Floats, call("emulate", locals()))


def lognormal(
    *,
    like: Maps | None = None,
    phases: Maps | None = None,
    power: Table | None = None,
    column: int | None = None,
    depth: float | None = None,
    projected: bool = False,
    pixels: int | tuple[int, int] | None = None,
    count: int | None = None,
    seed: int | None = None,
    box_size: float | None = None,
    field: Field | None = None,
    mean_density: float | None = None,
    dataset: str | None = None,
) -> Floats:
    """A partner for each map of `like`, with its spectrum and mean; or maps drawn from `power`, rows of k and P(k)."""
    return cast(Floats, call("lognormal", locals()))


def log_density(
    maps: Maps,
    *,
    probes: int | None = None,
    margin: int | None = None,
    seed: int | None = None,
    redshift: float | None = None,
    labels: Table | None = None,
    omega_m: float | None = None,
    omega_b: float | None = None,
    hubble: float | None = None,
    n_s: float | None = None,
    sigma_8: float | None = None,
    model: Path | None = None,
    device: str = "cpu",
    box_size: float | None = None,
    field: Field | None = None,
    mean_density: float | None = None,
    dataset: str | None = None,
    arcmin: bool = False,
) -> LogDensity:
    """Each map's ln p(map | cosmology) under a flow, such as `model="convergence"`."""
    return LogDensity(*call("log-density", locals()))


def generate_vjp(
    noise: ArrayLike,
    weights: ArrayLike,
    *,
    redshift: float,
    omega_m: float | None = None,
    omega_b: float | None = None,
    hubble: float | None = None,
    n_s: float | None = None,
    sigma_8: float | None = None,
    model: Path | None = None,
    device: str = "cpu",
) -> Gradient:
    """For a flow, the gradient of `(weights * generate(noise=noise, ...)).sum()`."""
    of_input, of_labels = call("generate-vjp", locals())
    return Gradient(of_input.reshape(np.shape(noise)), of_labels.reshape(-1, 6))


def emulate_vjp(
    maps: ArrayLike,
    weights: ArrayLike,
    *,
    redshift: float | None = None,
    labels: Table | None = None,
    omega_m: float | None = None,
    omega_b: float | None = None,
    hubble: float | None = None,
    n_s: float | None = None,
    sigma_8: float | None = None,
    model: Path | None = None,
    device: str = "cpu",
    box_size: float | None = None,
    arcmin: bool = False,
) -> Gradient:
    """For a flow, the gradient of `(weights * emulate(maps, ...)).sum()`, where the maps are δ, or κ with `arcmin`."""
    of_input, of_labels = call("emulate-vjp", locals())
    return Gradient(of_input.reshape(np.shape(maps)), of_labels.reshape(-1, 6))
