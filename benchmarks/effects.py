"""Whether `effect` sees a save that only delays, finds the group that responds, and invents no group.

python -m benchmarks.effects [--years 150] [--runs 3] [--only arrays|rules|product]

docs/methods.md sums up its figures. `arrays` gives the rule for groups two arms as plain arrays, with a look after
each of 52 lists. `rules` runs all the rules in memory on simulated subscribers. `product` runs each world once with
files, a store and the jobs that the commands call.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from evalcore.jobs.analyses.effect import effect
from evalcore.reports.text.sentences import say
from evalcore.reports.text.words import estimated, number
from evalcore.stats.intervals import wilson
from tests.support.bench import Crowd
from tests.support.effects import effect_on, yearly_looks
from tests.support.team import Team

CUSTOMERS, WEEKS = 10_000, 34
WORLDS = {
    "saves delay by five weeks": {"save_rate": 0.5, "save_delay_days": 35},
    "only one plan responds": {"save_rate": 0.5, "responding_plan": "plus"},
    "nobody responds": {"save_rate": 0},
}
ALIKE = {
    "no effect": (lambda _risk, _plan: 0, (0.3, 0.8)),
    "a save rate of 50% in every group": (lambda risk, _plan: risk / 2, (0.3, 0.8)),
    "12 points in every group": (lambda _risk, _plan: 0.12, (0.3, 0.8)),
    "no effect, at 3 to 8% churn": (lambda _risk, _plan: 0, (0.03, 0.08)),
}
UNLIKE = {
    "one plan saves 50%": (lambda risk, plan: 0.5 * risk * (plan == 1), ("plan", "plus", "more")),
    "one plan saves 25%": (lambda risk, plan: 0.25 * risk * (plan == 1), ("plan", "plus", "more")),
    "all but the riskiest third save 40%": (
        lambda risk, _plan: 0.4 * risk * (risk < 0.633),
        ("score", "riskiest third", "less"),
    ),
}


def share(count: int, total: int) -> str:
    """A count with its share and that share's interval."""
    low, high = wilson(count / total, total)
    return f"{count} of {total} years ({low:.1%} to {high:.1%})"


def arrays(years: int) -> None:
    """How often a difference between groups is claimed where there is none, and how soon a real one is found."""
    for world, (name, (prevented, risks)) in enumerate(ALIKE.items()):
        claims = 0
        for year in range(years):
            looks = yearly_looks([world, year], prevented, risks=risks)
            claims += any(group.responds != "cannot_tell" for groups in looks for group in groups)
        print(f"| {name} | A difference is claimed in {share(claims, years)} |", flush=True)
    years = max(1, years // 4)
    for name, (prevented, truth) in UNLIKE.items():
        waits = []
        for year in range(years):
            for look, groups in enumerate(yearly_looks(year, prevented), 1):
                if truth in [(group.column, group.label, group.responds) for group in groups]:
                    waits.append(look)
                    break
        median = f", after a median of {np.median(waits):.0f} lists" if waits else ""
        print(f"| {name} | Found in {share(len(waits), years)}{median} |", flush=True)


def claims_of(result) -> list[str]:
    """What one result asserts."""
    claims = [f"{horizon.course} at {horizon.days}" for horizon in result.horizons if horizon.course != "cannot_tell"]
    claims += [f"{horizon.pays} at {horizon.days}" for horizon in result.horizons if horizon.pays != "cannot_tell"]
    return claims + [f"{g.label} responds {g.responds}" for g in result.groups if g.responds != "cannot_tell"]


def rules(runs: int) -> None:
    """What is asserted after `WEEKS` lists, counted over the runs of each world."""
    for name, traits in WORLDS.items():
        claims = Counter()
        for seed in range(runs):
            crowd = Crowd(customers=CUSTOMERS, seed=100 + seed, **traits)
            crowd.run_weeks(WEEKS)
            claims.update(claims_of(effect_on(crowd)))
        print(f"{name}, of {runs} runs: {dict(claims)}", flush=True)


def product() -> None:
    """One run of each world through the jobs. Only the weekly pages are left out."""
    for name, traits in WORLDS.items():
        with (
            TemporaryDirectory() as folder,
            patch("evalcore.jobs.publish.after_commit.render_pages"),
            patch("evalcore.jobs.publish.after_commit.render_drilldowns"),
        ):
            team = Team(Path(folder), customers=CUSTOMERS, **traits)
            team.run_weeks(WEEKS)
            result = effect(team.programme, team.at()).result
        print(f"{name}: {claims_of(result)}\n  {say(result.summary)}\n  {say(result.for_whom)}")
        for horizon in result.horizons:
            points, net = estimated(horizon.difference, "points"), estimated(horizon.net_gain, "money")
            print(f"  | {horizon.days} | {points} | {number(horizon.contacts)} | {net} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=150)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["arrays", "rules", "product"])
    options = parser.parse_args()
    if options.only in (None, "arrays"):
        arrays(options.years)
    if options.only in (None, "rules"):
        rules(options.runs)
    if options.only in (None, "product"):
        product()
