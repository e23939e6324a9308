"""Looks inside a fact."""

from evalcore.rules.records.facts import Fact


def codes_in(value):
    """The codes of a fact and of every fact among its values."""
    if isinstance(value, Fact):
        return {value.code} | codes_in(tuple(value.values.values()))
    if isinstance(value, tuple):
        return set().union(*map(codes_in, value))
    return set()
