"""Why a customer may not be contacted, as a batch and the ledger record it."""

from enum import IntFlag


class Bar(IntFlag):
    """A reason that keeps a customer off a list. Frozen batches hold these numbers, so they never change."""

    COLUMN = 1  # by `contact.exclude.column` or `consent`
    OPTED_OUT = 2  # by `contact.exclude.path` or `query`
    LEFT = 4  # by the label feed
    SHARED_COOLDOWN = 8  # recently on a list of a programme in `contact.shares_with`
    SHARED_HOLDOUT = 16  # a holdout of such a programme


BAR_NAMES = {
    Bar.COLUMN: "excluded_by_column",
    Bar.OPTED_OUT: "opted_out",
    Bar.LEFT: "left",
    Bar.SHARED_COOLDOWN: "shared_cooldown",
    Bar.SHARED_HOLDOUT: "shared_holdout",
}
