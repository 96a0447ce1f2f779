"""Turns keywords into a command's options, with arrays and tables standing in for files."""

import csv
import io
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

POSITIONAL = {"maps", "snapshot"}
ARRAYS = {"maps", "reference", "like", "phases", "mask", "noise", "weights"}
TABLES = {"cosmologies", "labels", "reference_labels", "power"}
GROUPS = {"groups", "reference_groups"}


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_floats(name: str, value: Any) -> NDArray[Any]:
    """The array itself if it holds native floats, with any strides, and else a float32 copy."""
    if isinstance(value, list | tuple) and any(map(np.ma.is_masked, value)):
        value = np.ma.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {array.dtype}, but a path or an array of real numbers is needed")
    if np.ma.is_masked(value):
        return np.where(value.mask, np.float32("nan"), array.astype(np.float32))
    return array if array.dtype in (np.float32, np.float64) and array.flags.aligned else array.astype(np.float32)


def as_csv(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # A row of missing values must not pass for an empty line.
    filled = (["nan" if cell is None else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([header, *filled])
    return text.getvalue()


def as_table(name: str, table: Any) -> str:
    """A mapping of columns, a data frame, a structured array, or plain rows."""
    names = list(table.keys()) if hasattr(table, "keys") else getattr(getattr(table, "dtype", None), "names", None)
    if not names:
        rows = np.ma.asarray(table)
        if rows.ndim != 2:
            raise TypeError(f"{name} has shape {rows.shape}, but a path, named columns or rows of numbers are needed")
        return as_csv([], rows.tolist())
    columns = {key: np.atleast_1d(np.ma.asarray(table[key])) for key in names}
    shapes = {key: column.shape for key, column in columns.items()}
    if any(len(shape) > 1 for shape in shapes.values()) or len(set(shapes.values()) - {(1,)}) > 1:
        raise _native.Error(f"the columns must be lists of one length, but their shapes are {shapes}")
    (length,) = np.broadcast_shapes(*shapes.values())
    return as_csv(names, zip(*(column.tolist() * (length if len(column) == 1 else 1) for column in columns.values())))


def as_keywords(message: str) -> str:
    """A message about `--box-size` as one about `box_size`."""
    return re.sub(r"(?<![\w-])--([a-z][a-z0-9-]*)(?: <[^>]*>)?", lambda flag: flag[1].replace("-", "_"), message)


def call(command: str, options: Mapping[str, Any]) -> Any:
    flags, positional = [command], ["--"]
    arrays: dict[str, NDArray[Any]] = {}
    texts: dict[str, str] = {}
    for name, value in options.items():
        flag, lent = "--" + name.replace("_", "-"), f"<{name}>"
        if value is None or value is False or value is np.False_:
            continue
        if value is True or value is np.True_:
            flags.append(flag)
            continue
        words = [lent]
        if is_path(value):
            words = [os.fsdecode(value)]
        elif name in ARRAYS and isinstance(value, list | tuple) and value and all(map(is_path, value)):
            words = [os.fsdecode(path) for path in value]
        elif name in ARRAYS:
            arrays[lent] = as_floats(name, value)
        elif name in TABLES:
            texts[lent] = as_table(name, value)
        elif name in GROUPS:
            texts[lent] = as_csv(["group"], ([label] for label in np.asarray(value).tolist()))
        elif name == "triangles":
            flags += [flag, *map(str, np.ravel(np.asarray(value)).tolist())]
            continue
        else:
            words = [",".join(map(str, np.ravel(np.asarray(value)).tolist()))]
        if name in POSITIONAL:
            positional += words
        else:
            flags += [f"{flag}={word}" for word in words]
    try:
        result, notes = _native.call(flags + positional, arrays, texts)
    except _native.Error as error:
        raise _native.Error(as_keywords(str(error))) from None
    for note in notes:
        warnings.warn(as_keywords(note), RuntimeWarning, stacklevel=3)
    return result
