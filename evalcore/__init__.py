"""churnwatch's Python interface. Importing it is cheap: the heavy parts load on first use."""

import os
from typing import TYPE_CHECKING

from evalcore import stats
from evalcore.errors import ContactClosed

if TYPE_CHECKING:
    from evalcore.jobs.analyses.backtest import backtest

__all__ = ["ContactClosed", "backtest", "contact_list", "contact_rows", "stats"]


def __getattr__(name: str) -> object:
    """`backtest` needs pandas and the readers, which a sender does without."""
    if name == "backtest":
        from evalcore.jobs.analyses.backtest import backtest

        return backtest
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def contact_list(config: str | os.PathLike[str] | None = None) -> list[str]:
    """The ids that may be contacted now, best first. Holdouts are never among them.

    `config` defaults to `CHURNWATCH_CONFIG`, then `./churnwatch.toml`.

    Raises:
        ContactClosed: with the reasons, whenever the gate is not open. An unreadable store is such a reason.
    """
    from evalcore.jobs.contact.gate import contact_list as permitted

    return permitted(config)


def contact_rows(config: str | os.PathLike[str] | None = None) -> list[dict[str, str]]:
    """The customers who may be contacted now, best first: each with `customer_id` and the `contact.columns`, as text.

    It takes and raises what `contact_list` does.
    """
    from evalcore.jobs.contact.gate import contact_rows as permitted

    return permitted(config)
