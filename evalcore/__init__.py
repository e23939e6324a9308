"""churnwatch's Python interface. Importing it is cheap: the heavy parts load on first use."""

import os

from evalcore import stats
from evalcore.errors import ContactClosed

__all__ = ["ContactClosed", "contact_list", "stats"]


def contact_list(config: str | os.PathLike[str] | None = None) -> list[str]:
    """The ids that may be contacted now, best first. Holdouts are never among them.

    `config` defaults to `CHURNWATCH_CONFIG`, then `./churnwatch.toml`.

    Raises:
        ContactClosed: with the reasons, whenever the gate is not open. An unreadable store is such a reason.
    """
    from evalcore.jobs.contact.gate import contact_list as permitted

    return permitted(config)
