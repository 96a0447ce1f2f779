"""A gate for pytest."""

from typing import Any

from ._judging import compare
from ._types import Comparison, Maps


def assert_matches(maps: Maps, reference: Maps, *, allow_inconclusive: bool = False, **options: Any) -> Comparison:
    """Raises AssertionError, with the table of verdicts, unless `compare` passes. It takes `compare`'s keywords.

    Too few maps to tell count as a failure, unless `allow_inconclusive` is set.
    """
    __tracebackhide__ = True
    comparison = compare(maps, reference, **options)
    if not (comparison or allow_inconclusive and comparison.verdict == "inconclusive"):
        raise AssertionError(f"the verdict is {comparison.verdict}\n{comparison}")
    return comparison
