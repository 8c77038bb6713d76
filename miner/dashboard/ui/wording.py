"""Numbers as the pages write them. A missing number is a dash."""

import math

MISSING = "–"  # noqa: RUF001


def cost(value: float) -> str:
    return f"{value:.{4 if 0 < value < 0.001 else 3}f}" if math.isfinite(value) else MISSING


def percent(share: float) -> str:
    if not math.isfinite(share):
        return MISSING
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
    return f"LAP, hardness {hardness:g}" if mode == "lap" else "Random"
