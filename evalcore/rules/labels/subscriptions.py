"""Finds where customers leave in a table of subscriptions, in which a change of plan also ends a row."""

import numpy as np

from evalcore.rules.batch import Instants
from evalcore.stats.arrays import Bools, Keys

_RUNNING = np.datetime64("9000", "us")
# A switch often starts hours after the old row ends, or on the next date where end dates are inclusive.
# The 25th hour allows for a change of the clocks.
_SWITCH = np.timedelta64(25, "h")


def last_ends(keys: Keys, starts: Instants, ends: Instants) -> Bools:
    """Which rows end with no other subscription of their customer running, or starting within a day.

    An end of NaT is a running subscription. A row with no start covers no time, though its own end counts. A row that
    ends before it starts never ran.
    """
    import pandas as pd

    starts = np.where(np.isnat(starts), ends, starts)
    ends = np.where(np.isnat(ends), _RUNNING, ends)
    rows = np.flatnonzero(starts <= ends + _SWITCH)
    rows = rows[np.lexsort((starts[rows], keys[rows]))]
    customers, own_end = keys[rows], ends[rows].view(np.int64)
    covered_until = pd.Series(own_end).groupby(customers, sort=False).cummax().to_numpy()

    # A spell is a run of one customer's rows with no gap between them. Its latest end is where they leave.
    begins = np.ones(len(rows), bool)
    after_gap = starts[rows][1:] > covered_until[:-1].view("datetime64[us]") + _SWITCH
    begins[1:] = (customers[1:] != customers[:-1]) | after_gap
    latest = rows[pd.Series(own_end).groupby(np.cumsum(begins)).idxmax().to_numpy(np.intp)]
    leaves = np.zeros(len(keys), bool)
    leaves[latest] = ends[latest] < _RUNNING
    return leaves
