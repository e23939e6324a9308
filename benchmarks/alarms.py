"""How often the default rules cry wolf in the tidy world, and whether their intervals hold.

python -m benchmarks.alarms [--runs 200] [--only healthy]
"""

import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.in_memory import Loop
from benchmarks.scenarios import main
from evalcore.config.file import parse_config
from evalcore.rules.contact.prices import current_economics
from evalcore.rules.effect.first_window import effect_of
from evalcore.rules.records.journal import AlertChange, Incident
from evalcore.rules.schedule import WEEK
from evalcore.rules.scorecards.pools import Pool
from evalcore.simulation.exports import CONFIG
from evalcore.simulation.subscribers import Subscribers, Traits
from evalcore.stats.intervals import wilson


@dataclass(frozen=True)
class Scenario:
    name: str
    traits: Traits
    threshold: float = 0.25
    floor: float | None = None

    @property
    def title(self) -> str:
        return f"{self.name} {self.traits.customers}"


# The large base has a true list precision of 0.6, and so has the small one where the floor is 0.5.
SMALL, LARGE = Traits(800), Traits(20_000, slope=1.92)
SCENARIOS = [
    *(Scenario("healthy", base) for base in (SMALL, LARGE)),
    Scenario("half saved", Traits(800, log_hazard=-5.5, slope=2.5, save_rate=0.5), 0.42, 0.5),
    Scenario("half saved", replace(LARGE, save_rate=0.5), floor=0.5),
    *(Scenario("no effect", replace(base, save_rate=0)) for base in (SMALL, LARGE)),
]


@dataclass(frozen=True)
class Run:
    true_precision: float
    list_size: float
    paused: tuple[str, ...]
    messages: int
    warned: tuple[str, ...]
    pools: int
    pools_covered: int
    effect_always_covered: bool
    effect_claimed: bool


def run(scenario: Scenario, seed: int) -> Run:
    values = tomllib.loads(CONFIG.format(timezone="UTC", threshold=scenario.threshold))
    config = parse_config(values | ({"acceptance": {"precision": scenario.floor}} if scenario.floor else {}), Path())
    start = date(2026, 1, 4) + WEEK * (seed % 52)  # so that every season gets to be the reference
    loop = Loop(Subscribers(scenario.traits, start, config.zone, seed), config)
    for _ in range(52):
        loop.week()
    history = loop.history
    risks, first_time = truth(loop)
    cards = list(history.scorecards.values())
    pools = [cards[n : n + 4] for n in range(0, len(cards) - 3, 4)]
    estimates = [(Pool(pool).precision, precision_of([risks[c.batch_date] for c in pool])) for pool in pools]
    covered = [found.low <= actual <= found.high for found, actual in estimates if found.value is not None]
    looks = [
        look
        for look in effect_of(
            history,
            config.schedule.instant(start),
            current_economics(history, config.economics),
            logged=config.contact_log is not None,
        ).looks
        if look.difference.low is not None
    ]
    truths = [scenario.traits.save_rate * first_time[look.customers - 1] / look.customers for look in looks]
    fired = [each for each in history.entries(AlertChange) if each.firing]
    judged = list(risks.values())
    return Run(
        true_precision=precision_of(judged),
        list_size=fmean(each.shape[1] for each in judged),
        paused=tuple(each.rule for each in history.entries(Incident)),
        messages=len(loop.messages),
        warned=tuple(each.rule for each in fired),
        pools=len(covered),
        pools_covered=sum(covered),
        effect_always_covered=all(
            k.difference.low <= t <= k.difference.high for k, t in zip(looks, truths, strict=True)
        ),
        effect_claimed=any(look.difference.low > 0 or look.difference.high < 0 for look in looks),
    )


def truth(loop: Loop) -> tuple[dict[date, np.ndarray], np.ndarray]:
    """Each list's true risks and weights, and the running total of the risks of customers at their first release.

    True precision is that of the list among customers whom contact has not changed: everybody on a first appearance,
    and after that the holdouts, who stand for the rest.
    """
    released: dict[int, float] = {}
    lists = {}
    for batch_date, check in loop.history.batches.items():
        listing, risks = loop.listings[check.id], loop.true_risks[batch_date]
        arms = zip(listing.keys, listing.holdout, strict=True)
        lists[batch_date] = np.array(
            [risks, [held / check.holdout_share if key in released else 1 for key, held in arms]]
        )
        if batch_date in loop.history.released:
            released |= {key: risk for key, risk in zip(listing.keys, risks, strict=True) if key not in released}
    return lists, np.cumsum(list(released.values()))


def precision_of(lists: list[np.ndarray]) -> float:
    risks, weights = np.concatenate(lists, axis=1)
    return float(np.average(risks, weights=weights))


def share(hits: int, of: int) -> str:
    low, high = wilson(hits / of, of)
    return f"{hits} of {of} ({hits / of:.1%}; {low:.1%} to {high:.1%})"


def report(scenario: Scenario, runs: list[Run]) -> None:
    years = len(runs)
    print(f"\n{scenario.name}, {scenario.traits.customers:,} customers, floor {scenario.floor or 'break-even'}")
    print(
        f"  true precision {fmean(r.true_precision for r in runs):.3f}, list of {fmean(r.list_size for r in runs):.0f}"
    )
    rules = dict(Counter(rule for r in runs for rule in r.paused))
    print(f"  paused: {share(sum(bool(r.paused) for r in runs), years)} {rules}")
    counts = [r.messages for r in runs]
    half = 1.96 * np.std(counts, ddof=1) / years**0.5
    print(f"  messages a year: {fmean(counts):.2f} ± {half:.2f} ({sum(counts)} in all, at most {max(counts)})")
    print(f"  warnings: {dict(Counter(rule for r in runs for rule in r.warned))}")
    print(f"  precision interval covers: {share(sum(r.pools_covered for r in runs), sum(r.pools for r in runs))}")
    print(f"  effect interval covers at every look: {share(sum(r.effect_always_covered for r in runs), years)}")
    print(f"  an effect is ever claimed: {share(sum(r.effect_claimed for r in runs), years)}", flush=True)


if __name__ == "__main__":
    main(__doc__, SCENARIOS, run=run, report=report, first_seed=1000)
