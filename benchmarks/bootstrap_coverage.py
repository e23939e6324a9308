"""How often `paired_bootstrap`'s 95% interval holds the truth, and how often an equally good challenger wins.

    python benchmarks/bootstrap_coverage.py [--trials 1000] [--first 0] [--metrics NAME ...] [--only equal]

Each trial is six weeks of 1,000 customers, whose risk, outcome and both models' errors persist from week to week. A
list has 100 places. The truth is the mean difference over 20,000 further independent weeks.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import expit

from evalcore.rules.comparison.verdict import verdict_of
from evalcore.rules.records.comparisons import Metric
from evalcore.stats import paired_bootstrap
from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.intervals import wilson

METRICS = ("average_precision", "roc_auc", "brier", "precision", "gain")
CUSTOMERS, WEEKS, PLACES, BENEFIT, COST = 1000, 6, 100, 50, 10
CHAMPION_NOISE, BETTER_NOISE = 1.0, 0.7


@dataclass(frozen=True)
class Counts:
    trials: int
    covered: Counter[str]
    wins: Counter[str]
    losses: Counter[str]


def simulate(rng: np.random.Generator, weeks: int, noise: float) -> tuple[Bools, Floats, Floats]:
    """Labels, the champion's scores and those of a challenger with this much `noise`, as (weeks, customers)."""

    def lasting() -> Floats:
        return 0.9 * rng.normal(size=CUSTOMERS) + 0.436 * rng.normal(size=(weeks, CUSTOMERS))

    risk = lasting()
    labels = risk + lasting() > 1.3
    return labels, expit(risk + CHAMPION_NOISE * lasting() - 2), expit(risk + noise * lasting() - 2)


def truth(noise: float, weeks: int = 20_000) -> dict[str, float]:
    """From the textbook formulas for untied scores, which share no code with the bootstrap."""

    def figures(labels: Bools, scores: Floats) -> Floats:
        ranked = labels[np.argsort(-scores)]
        hits, churners, precision = ranked.cumsum(), ranked.sum(), ranked[:PLACES].mean()
        average_precision = (hits / np.arange(1, CUSTOMERS + 1))[ranked].mean()
        roc_auc = hits[~ranked].mean() / churners
        brier = ((scores - labels) ** 2).mean()
        return np.array([average_precision, roc_auc, brier, precision, PLACES * (BENEFIT * precision - COST)])

    rng = np.random.default_rng(12345)
    samples = (simulate(rng, 1, noise) for _ in range(weeks))
    means = np.mean([figures(labels[0], new[0]) - figures(labels[0], old[0]) for labels, old, new in samples], axis=0)
    return dict(zip(METRICS, means.tolist(), strict=True))


def measure(trials: range, noise: float, metrics: Sequence[str] = METRICS, *, by_rows: bool = False) -> Counts:
    true = dict.fromkeys(METRICS, 0.0) if noise == CHAMPION_NOISE else truth(noise)
    week, customer = np.divmod(np.arange(WEEKS * CUSTOMERS), CUSTOMERS)
    counts = Counts(len(trials), Counter(), Counter(), Counter())
    for trial in trials:
        labels, old, new = (each.ravel() for each in simulate(np.random.default_rng([1, trial]), WEEKS, noise))
        unit = np.arange(len(labels)) if by_rows else customer
        result = paired_bootstrap(
            labels, old, new, unit, metrics, seed=trial,
            batches=week, capacity=PLACES, benefit=BENEFIT, cost=COST, threads=1,
        )  # fmt: skip
        for name, found in result.items():
            assert found.low is not None and found.high is not None
            counts.covered[name] += found.low <= true[name] <= found.high
            verdict = verdict_of(found, cast(Metric, name))
            counts.wins[name] += verdict == "better"
            counts.losses[name] += verdict == "worse"
    return counts


def _print(title: str, counts: Counter[str], trials: int) -> None:
    print(f"\n{title}")
    for name in counts:
        share = counts[name] / trials
        low, high = wilson(share, trials)
        print(f"  {name:<18}{counts[name]:>6,} of {trials:,}  {share:6.1%}  ({low:.1%} to {high:.1%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first trial's seed")
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=METRICS)
    parser.add_argument("--only", choices=["better", "equal"], help="run one of the two challengers")
    options = parser.parse_args()
    trials = range(options.first, options.first + options.trials)
    if options.only != "equal":
        found = measure(trials, BETTER_NOISE, options.metrics)
        _print("The interval holds the truth (better challenger)", found.covered, found.trials)
        found = measure(trials[: max(1, len(trials) // 10)], BETTER_NOISE, options.metrics, by_rows=True)
        _print("For contrast, resampling rows holds the truth", found.covered, found.trials)
    if options.only != "better":
        found = measure(trials, CHAMPION_NOISE, options.metrics)
        _print("An equally good challenger wins", found.wins, found.trials)
        _print("An equally good challenger loses", found.losses, found.trials)


if __name__ == "__main__":
    main()
