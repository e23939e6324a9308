"""Whether the gain that `threshold` promises comes true, and whether following it ever loses.

python -m benchmarks.advice [--programmes 50] [--first-seed 3000] [--settle 0] [--each]

Each programme draws its size, cap and threshold by its seed. Every other one has been contacting customers; the rest
have only been backfilled. After the advice, the same base lives eight more weeks under the advised threshold and under
the old one. A week's true gain is that of its real contacts at their true risks.
"""

import argparse
import tomllib
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from statistics import fmean, median

import numpy as np

from evalcore.config.file import parse_config
from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.contact.holdout import Assignments, Handover, draw
from evalcore.rules.contact.listing import ListPolicy, build_list, in_cooldown, policy_of
from evalcore.rules.labels.outcomes import in_window, outcomes_of
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.schedule import DAY, is_mature
from evalcore.rules.scorecards.advice import Setting, advise
from evalcore.rules.scorecards.trial import Trial, plan_trial
from evalcore.simulation.exports import CONFIG
from evalcore.simulation.subscribers import Subscribers, Traits
from evalcore.stats.arrays import Keys

SIZES, CAPS = (3000, 5000, 10_000, 20_000), (50, 100, 200, 400)
THRESHOLDS, PAST_WEEKS = (0.05, 0.1, 0.2, 0.25, 0.35, 0.5, 0.65), (12, 16, 20)
WEEKS_AHEAD = COUNTED = 8
CLEAR_LOSS = 0.05  # of the old threshold's gain


class Programme:
    """A base, with the lists that have gone out to it."""

    def __init__(self, base: Subscribers, config: Config) -> None:
        self.base, self.config = base, config
        self.batches: dict[date, Batch] = {}
        self.lists: dict[date, Keys] = {}
        self._weeks: list[Events] = []

    def week(self, policy: ListPolicy | None) -> tuple[int, float]:
        """Lives a week under this policy, or with no contact. Returns the contacts and their true gain."""
        day = self.base.batch_date
        batch = self.batches[day] = self.base.batch()
        contacts, gain = 0, 0.0
        if policy:
            rows = build_list(batch, day, policy, cooling=in_cooldown(self.lists, day, policy.cooldown_days)).rows
            self.lists[day] = batch.keys[rows]
            rows = rows[~self._held_out(batch.keys[rows])]
            terms = policy.economics.numbers
            contacts = len(rows)
            gain = float((terms["save_rate"] * terms["value"] * self.base.true_risk()[rows] - terms["cost"]).sum())
            self.base.contact(batch.keys[rows])
        self._weeks.append(self.base.live_week()[1])
        return contacts, gain

    def advice(self, policy: ListPolicy) -> ThresholdAdvice:
        """What `threshold` says today."""
        today, dates, days = self.base.batch_date, list(self.batches), self.config.labels.horizon_days
        mature = [day for day in dates if is_mature(day, days, today - DAY, today)]
        plan = plan_trial(dates, mature[-COUNTED:], released=self.lists, cooldown_days=policy.cooldown_days, period=7)
        past = [(day, self.batches[day], self._outcomes(day) if day in plan.counted else None) for day in plan.played]
        earlier = {day: keys for day, keys in self.lists.items() if day not in plan.played}
        return advise(Trial(past, policy, earlier=earlier), Setting(version="v1"), self.config.schedule.instant(today))

    def ahead(self, policy: ListPolicy | None, settle: int) -> tuple[float, float]:
        """The mean contacts and true gain of the weeks after `settle` uncounted ones, on a copy of the base."""
        future = Programme(deepcopy(self.base), self.config)
        future.lists = dict(self.lists)
        for _ in range(settle):
            future.week(policy)
        contacts, gains = zip(*(future.week(policy) for _ in range(WEEKS_AHEAD)), strict=True)
        return fmean(contacts), fmean(gains)

    def _held_out(self, keys: Keys) -> np.ndarray:
        return draw(keys, f"holdout {self.config.contact.salt}") < self.config.contact.holdout_share

    def _outcomes(self, day: date) -> Outcomes:
        config, days = self.config, self.config.labels.horizon_days
        share = config.contact.holdout_share
        handovers = [
            Handover(at=config.schedule.instant(listed, 6), keys=keys, held=self._held_out(keys), share=share)
            for listed, keys in self.lists.items()
        ]
        arms = Assignments(tuple(handovers))
        columns = ([getattr(week, name) for week in self._weeks] for name in ("keys", "at", "suspended"))
        events = in_window(Events(*map(np.concatenate, columns)), day, days, config)
        return outcomes_of(self.batches[day], events, arms, day, days, config)


@dataclass(frozen=True)
class Run:
    customers: int
    contacted: bool
    advice: ThresholdAdvice
    contacts: float  # really made under the advice
    followed: float
    kept: float

    @property
    def promised(self) -> float:
        return self.advice.best.gain.value or 0

    @property
    def changed(self) -> bool:
        return self.advice.recommended != self.advice.current.threshold


def run(seed: int, settle: int) -> Run:
    """One programme: its past, the advice, and both futures."""
    rng = np.random.default_rng(seed)
    customers, cap, weeks = (int(rng.choice(choices)) for choices in (SIZES, CAPS, PAST_WEEKS))
    values = tomllib.loads(CONFIG.format(timezone="UTC", threshold=rng.choice(THRESHOLDS)))
    values["contact"]["cap"] = cap
    config, contacted = parse_config(values, Path()), seed % 2 == 1
    first = config.schedule.after(date(2026, 1, 4), int(rng.integers(52)))
    programme = Programme(Subscribers(Traits(customers), first, config.zone, seed), config)
    old = policy_of(config, config.contact.threshold)
    for _ in range(weeks):
        programme.week(old if contacted else None)
    advice = programme.advice(old)
    contacts, kept = programme.ahead(old, settle)
    followed = kept
    if advice.recommended != old.threshold:
        new = None if advice.recommended is None else replace(old, threshold=advice.recommended)
        contacts, followed = programme.ahead(new, settle)
    return Run(customers, contacted, advice, contacts=contacts, followed=followed, kept=kept)


def report(title: str, runs: list[Run]) -> None:
    """Prints one group of programmes."""
    promised, followed, kept = (fmean(getattr(run, name) for run in runs) for name in ("promised", "followed", "kept"))
    errors = [run.promised / run.followed - 1 for run in runs if run.followed > 0]
    contacts = fmean(run.advice.best.contacts or 0 for run in runs) / fmean(run.contacts for run in runs) - 1
    covered = sum((run.advice.best.gain.low or 0) <= run.followed <= (run.advice.best.gain.high or 0) for run in runs)
    changes = [run for run in runs if run.changed]
    losses = sum(run.followed < run.kept - CLEAR_LOSS * abs(run.kept) for run in changes)
    print(f"\n{title}: {len(runs)} programmes")
    print(f"  promised {promised:,.0f} a week, and gave {followed:,.0f}: {promised / followed - 1:+.1%}")
    print(f"  one programme's error: mean {fmean(errors):+.1%}, median size {median(map(abs, errors)):.1%}")
    print(f"  promised contacts are off by {contacts:+.1%}; the interval holds the true gain in {covered}")
    print(f"  keeping the old threshold gave {kept:,.0f}")
    print(f"  {len(changes)} changes, {sum(run.followed < run.kept for run in changes)} lost, {losses} clearly")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programmes", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--settle", type=int, default=0, help="weeks to let pass before the eight are counted")
    parser.add_argument("--each", action="store_true", help="print every programme")
    options = parser.parse_args()
    runs = [run(seed, options.settle) for seed in range(options.first_seed, options.first_seed + options.programmes)]
    for one in runs if options.each else ():
        advice = one.advice
        print(
            f"{one.customers:>6} customers, cap {advice.cap:>3}, {'contacted ' if one.contacted else 'backfilled'} "
            f"{advice.current.threshold} -> {advice.recommended}: "
            f"promised {one.promised:,.0f}, gave {one.followed:,.0f}, keeping {one.kept:,.0f}"
        )
    report("All", runs)
    report("With earlier contact", [one for one in runs if one.contacted])
    report("Backfilled only", [one for one in runs if not one.contacted])


if __name__ == "__main__":
    main()
