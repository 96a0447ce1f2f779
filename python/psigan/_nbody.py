"""Functions that make and read snapshots."""

import pathlib
from collections.abc import Sequence
from typing import Literal, cast

from ._call import call
from ._types import Floats, Path, Scheme


def simulate(
    output: Path,
    *,
    particles: int | None = None,
    box_size: float | None = None,
    redshift: float | Sequence[float] | None = None,
    seed: int | None = None,
    omega_m: float | None = None,
    omega_b: float | None = None,
    hubble: float | None = None,
    n_s: float | None = None,
    sigma_8: float | None = None,
    amplitudes: str | None = None,
    start: float | None = None,
    steps: int | None = None,
    softening: float | None = None,
    linear_power: Path | None = None,
    checkpoint_every: int | None = None,
) -> list[pathlib.Path]:
    """Runs or resumes an N-body simulation in the folder `output`, and gives its snapshots, the earliest first."""
    return cast(list[pathlib.Path], call("simulate", locals()))


def grid(
    snapshot: Path,
    *,
    pixels: int,
    scheme: Scheme | None = None,
    slabs: int | None = None,
    slab_cells: int | None = None,
    axis: int | Literal["x", "y", "z"] | None = None,
    types: int | Sequence[int] | None = None,
    length_unit: Literal["kpc", "mpc"] | None = None,
) -> Floats:
    """A Gadget snapshot's δ, as a cube or as slabs."""
    return cast(Floats, call("grid", locals()))
