"""Turns of phrase that several rules share."""

from math import floor, log10


def signed(*values: float) -> list[str]:
    """Differences with their signs, and with the decimals that the largest of them needs."""
    largest = max(map(abs, values))
    decimals = min(7, max(0, 2 - floor(log10(largest)))) if largest else 0
    return [f"{value:+,.{decimals}f}" if value else "0" for value in values]
