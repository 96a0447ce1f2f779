"""N-body-like dark-matter maps, and a verdict with error bars on any emulator's maps.

Each keyword is the command's option of that name, which `psigan COMMAND --help` describes. Wherever a
command takes a file of maps or a table, its function takes that file or an array. Lengths are in Mpc/h.
"""

from . import testing
from ._judging import compare, measure
from ._making import emulate, emulate_vjp, generate, generate_vjp, log_density, lognormal
from ._native import Error, __version__
from ._nbody import grid, simulate
from ._types import Comparison, Gradient, LogDensity

__all__ = [
    "Comparison",
    "Error",
    "Gradient",
    "LogDensity",
    "__version__",
    "compare",
    "emulate",
    "emulate_vjp",
    "generate",
    "generate_vjp",
    "grid",
    "log_density",
    "lognormal",
    "measure",
    "simulate",
    "testing",
]
