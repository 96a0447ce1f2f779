"""What the functions take and give."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

Path: TypeAlias = str | os.PathLike[str]
Maps: TypeAlias = ArrayLike | Path | Sequence[Path]
Table: TypeAlias = Mapping[str, ArrayLike] | ArrayLike | Path
Field: TypeAlias = Literal["overdensity", "log", "density", "convergence"]
Scheme: TypeAlias = Literal["ngp", "cic", "tsc", "pcs"]
Floats: TypeAlias = NDArray[np.float32]


class LogDensity(NamedTuple):
    """Each map's ln p, and its standard error from the probes."""

    value: NDArray[np.float64]
    error: NDArray[np.float64]


class Gradient(NamedTuple):
    """Each map's gradient with respect to its input, and a row for it with those for z, Ωm, Ωb, h, ns and σ8."""

    input: Floats
    labels: NDArray[np.float64]


class Comparison:
    """What `compare` found. It prints as a table, and shows its figure too in a notebook."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome
        self.results: dict[str, Any] = json.loads(outcome.json())
        """All that `psigan compare --json` writes."""
        self.verdict: Literal["pass", "fail", "inconclusive"] = self.results["verdict"]

    def __getitem__(self, key: str) -> dict[str, Any]:
        """One statistic's `error`, `noise`, `interval` and `verdict`. With `labels`, look in `results["sets"]`."""
        rows: dict[str, dict[str, Any]] = {row["key"]: row for row in self.results["statistics"]}
        return rows[key]

    def __contains__(self, key: str) -> bool:
        return any(row["key"] == key for row in self.results["statistics"])

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return self._outcome.text()

    def _repr_html_(self) -> str:
        return self._outcome.html()
