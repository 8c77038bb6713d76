"""Numbers as the pages write them. A missing number is a dash."""

import math

MISSING = "–"  # noqa: RUF001


def cost(value: float) -> str:
    """A custom cost can be of any size."""
    if not math.isfinite(value):
        return MISSING
    if 0 < abs(value) < 0.001:
        return f"{value:.2g}"
    return f"{value:,.{3 if abs(value) < 10 else 1}f}"


def ordinal(number: int) -> str:
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number:,}{endings.get(number % 10, 'th')}"


def percent(share: float) -> str:
    if not math.isfinite(share):
        return MISSING
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.1 <= share <= 0.99 else f"{share:.1%}"


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return MISSING
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 20 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def mining(mode: str, hardness: float) -> str:
    return f"Assignment, hardness {hardness:g}" if mode == "lap" else "Random"
