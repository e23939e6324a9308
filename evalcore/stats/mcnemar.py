"""McNemar's exact test of two models' yes-or-no decisions."""

from scipy.special import bdtr

from evalcore.stats.arrays import Bools
from evalcore.stats.difference import McNemar


def mcnemar(labels: Bools, champion: Bools, challenger: Bools) -> McNemar:
    """Whether one model is right more often. Rows must be independent, so pass one for each customer.

    If both are equally often right, each disagreement falls to either like a fair coin. The p-value is twice the
    smaller binomial tail, at most 1.
    """
    disagree = champion != challenger
    only_champion = int((disagree & (champion == labels)).sum())
    only_challenger = int(disagree.sum()) - only_champion
    tail = bdtr(min(only_champion, only_challenger), only_champion + only_challenger, 0.5)
    return McNemar(only_champion, only_challenger, len(labels), min(1.0, 2 * float(tail)))
