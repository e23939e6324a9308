"""How often `paired_bootstrap`'s 95% interval holds the truth, and how often an equally good challenger wins.

    python benchmarks/bootstrap_coverage.py [--trials 1000]

Each trial is six weeks of 1,000 customers, whose risk, outcome and both models' errors persist from week to week. A
list has 100 places. The truth is the mean difference over 20,000 further independent weeks.
"""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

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


def measure(trials: int, noise: float, *, by_rows: bool = False, resamples: int = 2000) -> Counts:
    true = dict.fromkeys(METRICS, 0.0) if noise == CHAMPION_NOISE else truth(noise)
    week, customer = np.divmod(np.arange(WEEKS * CUSTOMERS), CUSTOMERS)
    counts = Counts(trials, Counter(), Counter())
    for trial in range(trials):
        labels, old, new = (each.ravel() for each in simulate(np.random.default_rng([1, trial]), WEEKS, noise))
        unit = np.arange(len(labels)) if by_rows else customer
        result = paired_bootstrap(
            labels, old, new, unit, METRICS, resamples, trial,
            batches=week, capacity=PLACES, benefit=BENEFIT, cost=COST, threads=1,
        )  # fmt: skip
        for name, found in result.items():
            assert found.low is not None and found.high is not None
            counts.covered[name] += found.low <= true[name] <= found.high
            counts.wins[name] += found.high < 0 if name == "brier" else found.low > 0
    return counts


def _print(title: str, counts: Counter[str], trials: int) -> None:
    print(f"\n{title}")
    for name in METRICS:
        share = counts[name] / trials
        low, high = wilson(share, trials)
        print(f"  {name:<18}{counts[name]:>6,} of {trials:,}  {share:6.1%}  ({low:.1%} to {high:.1%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    _print("The interval holds the truth (better challenger)", measure(trials, BETTER_NOISE).covered, trials)
    _print("An equally good challenger wins", measure(trials, CHAMPION_NOISE).wins, trials)
    few = max(1, trials // 10)
    _print("For contrast, resampling rows holds the truth", measure(few, BETTER_NOISE, by_rows=True).covered, few)


if __name__ == "__main__":
    main()
