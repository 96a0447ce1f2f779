"""Functions that measure and judge maps."""

from collections.abc import Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike, NDArray

from ._call import call
from ._types import Comparison, Field, Maps, Path, Scheme, Table


def measure(
    maps: Maps,
    *,
    box_size: float | None = None,
    field: Field | None = None,
    mean_density: float | None = None,
    dataset: str | None = None,
    arcmin: bool = False,
    non_periodic: bool = False,
    mask: Maps | None = None,
    groups: ArrayLike | Path | None = None,
    config: Path | None = None,
    bins: Literal["gate", "paper"] | None = None,
    redshift: float | None = None,
    window: Scheme | None = None,
    triangles: ArrayLike | None = None,
    json: Path | None = None,
    csv: Path | None = None,
) -> dict[str, dict[str, NDArray[Any]]]:
    """For each statistic, its bins' places (`k` for `power`), `mean`, `error` and each map's values in `maps`.

    Empty bins are NaN. The file `json` serves `compare` as a reference.
    """
    return cast(dict[str, dict[str, NDArray[Any]]], call("measure", locals()))


def compare(
    maps: Maps,
    reference: Maps,
    *,
    tolerance: float | None = None,
    paired: bool = False,
    box_size: float | None = None,
    field: Field | None = None,
    mean_density: float | None = None,
    dataset: str | None = None,
    reference_field: Field | None = None,
    reference_dataset: str | None = None,
    arcmin: bool = False,
    non_periodic: bool = False,
    mask: Maps | None = None,
    groups: ArrayLike | Path | None = None,
    reference_groups: ArrayLike | Path | None = None,
    labels: Table | None = None,
    reference_labels: Table | None = None,
    by: Sequence[str] | None = None,
    config: Path | None = None,
    baseline: Path | None = None,
    json: Path | None = None,
    csv: Path | None = None,
    junit: Path | None = None,
    markdown: Path | None = None,
    report: Path | None = None,
) -> Comparison:
    """Judges maps against N-body maps, or against the JSON that `measure` wrote for those.

    Arrays do not say which maps share a simulation or were made from one another: `groups` and `paired` do.
    """
    return Comparison(call("compare", locals()))
