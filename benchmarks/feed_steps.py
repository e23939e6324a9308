"""How often a step in the label feed's rate is found, and how often a sound feed is doubted for long.

Run `python -m benchmarks.feed_steps`. docs/methods.md sums up its figures.
"""

import numpy as np

from tests.rules.labels.test_feed_rate import DAYS, FIRST_WHOLE, WEEKS, doubted, steady, stepped

RUNS = 200
LASTING = 5  # windows running; with the last of them `blind` pauses contact


def step_row(a_month: int, factor: float) -> str:
    """In how many runs a step is doubted at all, and in how many still in the last window."""
    runs = [doubted(stepped(factor, a_month), seed=seed) for seed in range(RUNS)]
    found = sum(any(week >= FIRST_WHOLE - 4 for week in weeks) for weeks in runs)
    held = sum(WEEKS - 1 in weeks for weeks in runs)
    return f"| {a_month:,} | steps by a factor of {factor:g} | Found in {found}, and held to the end in {held} |"


def sound_row(a_month: int, shock: float, season: float) -> str:
    """In how many runs a sound feed gets a lasting doubt."""
    lasting = 0
    for seed in range(RUNS):
        weekly = np.random.default_rng([seed, 1]).normal(0, shock, len(DAYS))[DAYS // 7]
        swing = season * np.sin(2 * np.pi * (DAYS / 365 + seed / RUNS))
        weeks = set(doubted(steady(a_month) * np.exp(weekly + swing)[:, None], seed=seed))
        lasting += any(weeks.issuperset(range(week, week + LASTING)) for week in weeks)
    feed = f"is sound, with weekly shocks of {shock:.0%} and a seasonal swing of {season:.0%}"
    return f"| {a_month:,} | {feed} | A lasting doubt in {lasting} |"


if __name__ == "__main__":
    for a_month, factor in [(300, 0.5), (300, 2), (150, 0.5)]:
        print(step_row(a_month, factor), flush=True)
    for shock, season in [(0, 0), (0.25, 0), (0, 0.35), (0.25, 0.35)]:
        for a_month in (150, 1500):
            print(sound_row(a_month, shock, season), flush=True)
