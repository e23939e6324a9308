"""How often `compare` finds a column that leaks, and how often it accuses an honest one.

python -m benchmarks.leaks [--trials 40] [--model boosting]
"""

import argparse
from collections import Counter

from tests.support.leaks import HONEST, LEAKS, labelled, leaks_in, leaks_of_model, world

WORLDS: dict[str, dict[str, float]] = {
    "usual": {},
    "small": {"customers": 1000},
    "steep": {"slope": 3.0, "log_hazard": -8.0},
    "churny": {"log_hazard": -4.5},
}


def main() -> None:
    """Prints a Markdown table of the trials in which each column was called a leak."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--model", choices=["logistic", "boosting"], help="train it, and test its scores as well")
    arguments = parser.parse_args()
    trials, model = arguments.trials, arguments.model
    columns = LEAKS | HONEST
    called: Counter[tuple[str, str]] = Counter()
    for name, traits in WORLDS.items():
        for seed in range(trials):
            weeks = world(seed, **traits)
            for column, make in columns.items():
                leaks = leaks_of_model(weeks, model, x=make) if model else leaks_in(labelled(weeks, x=make))
                called[column, name] += bool(leaks)
        churn = sum(truth.churned.mean() for _, truth in weeks) / len(weeks)
        print(f"{name}: {traits}, {churn:.0%} churn in the last trial")
    print(f"\n| Column | Truth | {' | '.join(WORLDS)} |\n|{' --- |' * (len(WORLDS) + 2)}")
    for column in columns:
        counts = " | ".join(str(called[column, name]) for name in WORLDS)
        print(f"| {column} | {'leaks' if column in LEAKS else 'honest'} | {counts} |")


if __name__ == "__main__":
    main()
