"""How many bad lists go out before the pause, and how often a sound model is paused, in the harder worlds.

python -m benchmarks.stopping [--runs 200] [--only useless] [--first-seed 30000]

A run in "mixed" worlds draws up to three of `evalcore.simulation.worlds.WORLDS` by its seed.
"""

import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.alarms import precision_of, share, truth
from benchmarks.in_memory import Loop
from benchmarks.scenarios import main
from evalcore.config.file import parse_config
from evalcore.rules.records.journal import AlertChange, Incident
from evalcore.rules.schedule import DAY, WEEK
from evalcore.simulation.exports import CONFIG
from evalcore.simulation.subscribers import Subscribers, Traits
from evalcore.simulation.worlds import WORLDS, mix

HEALTHY_WEEKS, LONGEST_FALL, YEAR = 8, 24, 52

LARGE = Traits(20_000, slope=1.92)  # its lists have a true precision of 0.6
MIDDLE, SMALL = Traits(5000), Traits(800)
HARDER = tuple(name for name in WORLDS if "retraining" not in name)
# Where everybody cancels on the 1st there is no early evidence, and at 1% churn no list has a precision of 0.6.
AT_SIX_TENTHS = tuple(name for name in HARDER if name not in ("all_on_the_first", "low_churn"))


@dataclass(frozen=True)
class Scenario:
    name: str
    traits: Traits
    floor: float | None = None  # None for break-even, which is 0.2
    worlds: tuple[str, ...] = ()  # to draw from
    retrained: str = "never"  # or "weekly" or "monthly", under a new version each time
    sharpness: float = 1  # from the ninth week on, like `fidelity` and `scores`
    fidelity: float = 1
    scores: str = ""  # "shuffled" or "reversed", under a new name
    sound: bool = False  # it stays over its floor, so that any pause is false
    every: str = "week"  # the schedule. A daily list is capped at 30, so that a week has about as many contacts

    @property
    def title(self) -> str:
        worlds = "mixed" if self.worlds else "tidy"
        return f"{self.name}, {self.traits.customers}, {worlds}, retrained {self.retrained}, every {self.every}"


FALLS = [
    Scenario("falls to 0.3", LARGE, 0.5, AT_SIX_TENTHS, sharpness=0.69),
    Scenario("falls to 0.4", LARGE, 0.5, AT_SIX_TENTHS, sharpness=0.83),
    Scenario("useless", LARGE, None, AT_SIX_TENTHS, fidelity=0),
    *(Scenario("sound", base, None, HARDER, sound=True) for base in (LARGE, MIDDLE, SMALL)),
]
SCENARIOS = [
    *(replace(scenario, retrained=often) for scenario in FALLS for often in ("never", "weekly")),
    Scenario("falls to 0.55", LARGE, 0.5, sharpness=0.965, sound=True),
    Scenario("falls to 0.55", LARGE, 0.5, retrained="weekly", sharpness=0.985, sound=True),  # its noise costs 0.02
    *(Scenario(how, LARGE, 0.5, AT_SIX_TENTHS, retrained="weekly", scores=how) for how in ("shuffled", "reversed")),
    *(Scenario("useless", base, None, retrained="weekly", fidelity=0) for base in (MIDDLE, SMALL)),
    Scenario("useless, all on the 1st", mix(LARGE, "all_on_the_first"), retrained="weekly", fidelity=0),
    Scenario("sound, floor 0.5", LARGE, 0.5, AT_SIX_TENTHS, retrained="monthly", sound=True),
    *(
        Scenario("sound", base, None, HARDER, retrained="monthly", sound=True, every=every)
        for every in ("day", "month")
        for base in (MIDDLE, SMALL)
    ),
    *(Scenario("useless", LARGE, None, AT_SIX_TENTHS, fidelity=0, every=every) for every in ("day", "month")),
]


@dataclass(frozen=True)
class Run:
    worlds: tuple[str, ...]
    true_precision: float  # of the lists since the fall
    bad_lists: float  # released from the fall to the pause; infinite if there was none
    paused: tuple[str, ...]
    paused_while_sound: bool
    messages: int
    warned: tuple[str, ...]


def run(scenario: Scenario, seed: int) -> Run:
    values = tomllib.loads(CONFIG.format(timezone="UTC", threshold=0.25)) | {"models": {"approval": "automatic"}}
    values["schedule"] = {"every": scenario.every}
    if scenario.every == "day":
        values["contact"]["cap"] = 30
    if scenario.floor:
        values["acceptance"] = {"precision": scenario.floor}
    config, rng = parse_config(values, Path()), np.random.default_rng(seed)
    worlds = tuple(rng.permutation(scenario.worlds)[: rng.integers(1, 4)].tolist())
    traits = mix(scenario.traits, *worlds)
    if scenario.retrained != "never":
        traits = mix(traits, f"{scenario.retrained}_retraining")
    schedule = config.schedule
    start = schedule.batch_on(date(2026, 1, 4) + WEEK * (seed % 52))  # so that every season gets to be the reference
    fell = schedule.after(start + WEEK * HEALTHY_WEEKS - DAY)
    end = start + WEEK * YEAR if scenario.sound else fell + WEEK * LONGEST_FALL
    base = Subscribers(traits, start, config.zone, seed)
    loop = Loop(base, config)
    while base.batch_date < end:
        if base.batch_date == fell:
            base.fidelity, base.sharpness = scenario.fidelity, scenario.sharpness
        batch = base.batch()
        if base.batch_date >= fell and scenario.scores:
            spoilt = rng.permutation(batch.scores) if scenario.scores == "shuffled" else 1 - batch.scores
            batch = replace(batch, scores=spoilt)
        loop.week(batch)
        if loop.history.open_incidents:
            break
    history = loop.history
    incidents = history.entries(Incident)
    lists = [risks for day, risks in truth(loop)[0].items() if day >= fell and risks.size]
    return Run(
        worlds=worlds,
        true_precision=precision_of(lists) if lists else np.nan,
        bad_lists=sum(day >= fell for day in history.released) if incidents else np.inf,
        paused=tuple(incident.rule for incident in incidents),
        paused_while_sound=bool(incidents) and (scenario.sound or incidents[0].batch_date < fell),
        messages=len(loop.messages),
        warned=tuple(change.rule for change in history.entries(AlertChange) if change.firing),
    )


def report(scenario: Scenario, runs: list[Run]) -> None:
    print(f"\n{scenario.title}, floor {scenario.floor or 'break-even'}")
    print(f"  true precision {np.nanmean([each.true_precision for each in runs]):.3f}")
    print(f"  paused by: {dict(Counter(rule for each in runs for rule in each.paused))}")
    false = [each for each in runs if each.paused_while_sound]
    print(f"  false pauses: {share(len(false), len(runs))} {[(each.paused, each.worlds) for each in false][:6]}")
    if scenario.sound:
        counts = [each.messages for each in runs]
        by_world = {name: [each.messages for each in runs if name in each.worlds] for name in scenario.worlds}
        worst = max(((fmean(counts), name) for name, counts in by_world.items() if counts), default=(0, "none"))
        print(f"  messages a year: {fmean(counts):.2f}; in the worst world {worst[0]:.2f} ({worst[1]})")
        print(f"  warnings: {dict(Counter(rule for each in runs for rule in each.warned))}", flush=True)
    else:
        lists = sorted(each.bad_lists for each in runs if not each.paused_while_sound)
        median, ninetieth = (lists[int(np.ceil(share * len(lists))) - 1] for share in (0.5, 0.9))
        print(f"  bad lists: median {median:g}, 90th percentile {ninetieth:g}, most {lists[-1]:g}")
        print(f"  runs with at most 2, 3 and 5: {[sum(count <= most for count in lists) for most in (2, 3, 5)]}")
        print(f"  never paused: {sum(np.isinf(lists))} of {len(lists)}", flush=True)


if __name__ == "__main__":
    main(__doc__, SCENARIOS, run=run, report=report, first_seed=30_000)
