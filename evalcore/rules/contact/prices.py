"""The config's economics as plain numbers, and the floor that follows. It uses no arrays, as the gate calls it."""

from functools import lru_cache

from evalcore.config.economics import TERMS, Economics, EconomicsSection
from evalcore.config.schema import Config
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import GateHistory

# Until a batch has given a column's values, contact counts as free: no floor is claimed, and no loss.
_UNKNOWN = Economics(cost=0, save_rate=1, value=1, averaged=TERMS)


@lru_cache(maxsize=1024)  # the pages ask for every stored batch, and mostly with the same numbers
def with_means(section: EconomicsSection, means: Economics | None) -> Economics:
    """The config's numbers as they are now, and for each of its columns the figure in `means`."""
    if means is None and section.columns:
        return _UNKNOWN
    from_columns = {term: getattr(means, term) for term in section.columns}
    return section.with_figures(from_columns)


def current_economics(history: GateHistory, section: EconomicsSection) -> Economics:
    """The config's numbers, and for each of its columns the mean over the newest sound list."""
    priced = [check for check in history.batches.values() if check.clean and check.economics]
    return with_means(section, priced[-1].economics if priced else None)


def floor_of(check: Check, config: Config) -> float:
    """The floor on one list's precision: the configured one, or else that list's break-even at today's numbers."""
    if config.acceptance.precision is not None:
        return config.acceptance.precision
    return with_means(config.economics, check.economics).break_even


def precision_floor(history: GateHistory, config: Config) -> float:
    """The configured floor, or else the break-even of the newest sound list."""
    if config.acceptance.precision is not None:
        return config.acceptance.precision
    return current_economics(history, config.economics).break_even


def ranked_by(section: EconomicsSection) -> dict[str, float | str]:
    """The terms that decide a list's order: each one's number or column. Empty where the score alone does."""
    if not section.columns:
        return {}
    return {**section.numbers, **section.columns}
