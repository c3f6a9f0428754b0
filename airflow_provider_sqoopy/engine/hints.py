"""Hints for the messages of errors."""

import difflib
from collections.abc import Iterable


def did_you_mean(name: str, valid: Iterable[str], otherwise: str) -> str:
    """A sentence with the nearest valid name, or `otherwise` if none is near."""
    by_lower = {other.lower(): other for other in valid}
    close = difflib.get_close_matches(name.lower()[:200], by_lower, 1)
    return f"Did you mean {by_lower[close[0]]!r}?" if close else otherwise
