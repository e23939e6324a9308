"""The Jinja settings that pages, messages and the starter config share."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def environment(**options: Any) -> Environment:
    """Plain text, unless `options` turn on `autoescape`. An undefined name is an error."""
    return Environment(
        loader=PackageLoader("evalcore.templates", ""), undefined=StrictUndefined, trim_blocks=True, **options
    )
