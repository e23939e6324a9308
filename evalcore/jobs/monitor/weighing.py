"""Reads the arms by which a programme's scorecards weigh their rows, and which its effect compares."""

from collections.abc import Mapping

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, StoreError
from evalcore.rules.contact.holdout import Assignments, Handover, assignments
from evalcore.rules.contact.sharing import draws_alike, joint_arms
from evalcore.rules.records.checks import Newcomers
from evalcore.rules.records.history import CheckHistory
from evalcore.store.database import open_store


def arms_to_weigh(config: Config, history: CheckHistory, newcomers: Mapping[int, Newcomers]) -> Assignments:
    """The programme's own arms, and those of each programme in `contact.shares_with` that has the same holdouts.

    Raises:
        StoreError: if one of those cannot be read. Scoring without it would revise every scorecard.
    """
    theirs: list[Handover] = []
    for path in config.contact.shares_with:
        try:
            theirs += _handovers_of(config, path)
        except ChurnwatchError as error:
            raise StoreError(
                f"Nothing can be measured until {path} in contact.shares_with can be read, "
                f"as its contacts bear on the labels. {error}"
            ) from None
    return joint_arms(assignments(history, newcomers), theirs)


def _handovers_of(config: Config, path: str) -> tuple[Handover, ...]:
    other = load_config(config.resolve(path).resolve(), for_gate=True)
    if not draws_alike(other.contact, config.contact):
        return ()
    with open_store(other) as store, store.read() as ledger:
        return assignments(ledger.checks(), ledger.newcomers()).handovers
