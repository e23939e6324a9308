"""Reads the templates of facts."""

from datetime import date
from string import Formatter


def fields_of(template):
    """The format spec of each value that a template needs, by the value's name."""
    fields = {}
    for _, name, spec, _ in Formatter().parse(template):
        if name is not None:
            fields[name] = spec
            fields |= dict.fromkeys(fields_of(spec), "d")  # as in {value:.{decimals}f}
    return fields


def sample_values(template):
    """Values that fill a template: a number or a date where its format asks for one, and otherwise text."""
    values = {}
    for name, spec in fields_of(template).items():
        if (spec.startswith("%") and len(spec) > 1) or name == "ends":  # the advice compares `ends` with today
            values[name] = date(2026, 1, 4)
        else:
            values[name] = 3 if spec else f"<{name}>"
    return values
