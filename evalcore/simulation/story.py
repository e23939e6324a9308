"""The demo's half year: a broken feed that is repaired, and a new model that decays, is stopped and is rolled back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import customer_keys
from evalcore.rules.schedule import WEEK
from evalcore.simulation.exports import CONFIG, FAULTS, Pipeline, frame_of
from evalcore.simulation.subscribers import Subscribers, Traits

WEEKS = 28
_TRAITS = Traits(customers=12_000, seasonality=0, save_rate=0.3)
_BROKEN_FEED, _NEW_MODEL, _FAILURE, _PRICE_RISE = 5, 7, 17, WEEKS - 1  # weeks, counted from 0
_DECAY = {_FAILURE: 0.75, _FAILURE + 1: 0.5, _FAILURE + 2: 0.35}  # the new model's sharpness, by week
_EVENTS = {
    _BROKEN_FEED: "; a broken feed paused contact for three hours",
    _NEW_MODEL: "; model v2 is approved",
    _FAILURE: "; unseen, v2 starts to decay",
}
_POLICY = """
[acceptance]
precision = 0.4

[contact_log]
path = "data/contacts.csv"

[compare]
folds = 4
"""

Run = Callable[[Config, datetime], object]


@dataclass(frozen=True)
class Runs:
    """The scheduled runs, each called with the config and the time."""

    check: Run
    evaluate: Run
    compare: Run


def set_up(folder: Path) -> Config:
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "contacts.csv").write_text("customer_id,contacted_at\n")
    (folder / "churnwatch.toml").write_text(CONFIG.format(timezone="UTC", threshold=0.25) + _POLICY)
    return load_config(folder / "churnwatch.toml")


def first_batch_date(config: Config, now: datetime) -> date:
    return config.schedule.current(now) - WEEK * (WEEKS - 1)


def play(programme: Programme, now: datetime, runs: Runs, tell: Callable[[str], None]) -> None:
    """Lives through the weeks up to the latest Sunday."""
    config = programme.config
    base = Subscribers(_TRAITS, first_batch_date(config, now), config.zone, seed=7)
    pipeline, version, paused_weeks = Pipeline(base, config.file.parent, config.zone), "v1", 0

    def at(hour: int) -> datetime:
        return min(config.schedule.instant(base.batch_date, hour), now)

    for week in range(WEEKS):
        if week:
            pipeline.live_week()
            runs.evaluate(config, at(4))
        if week == _NEW_MODEL:
            version = "v2"
            decisions.approve(programme, at(5), version, by="model-team", note="Retrained on the spring's data.")
        if version == "v2":
            base.sharpness = _DECAY.get(week, base.sharpness)
        incidents = programme.history().open_incidents
        paused_weeks += bool(incidents)
        if incidents and paused_weeks > 1:
            runs.compare(config, at(5))
            decisions.rollback(programme, at(5), by="on-call", note="v2 is under the precision floor.")
            for incident in incidents:
                decisions.resume(
                    programme, at(5), incident.id, by="on-call", cause="v2 decayed.", fix="Rolled back to v1."
                )
            version, base.sharpness = "v1", 1
        frame, hour = frame_of(base.batch(), version), 6
        if week == _BROKEN_FEED:
            pipeline.deliver(FAULTS["blank_column"](frame))
            runs.check(config, at(hour))
            hour = 9
        pipeline.deliver(FAULTS["price_rise"](frame) if week == _PRICE_RISE else frame)
        runs.check(config, at(hour))
        if week == _BROKEN_FEED:
            decisions.resume(
                programme, at(hour), 1, by="on-call", cause="The login export ran empty.", fix="Ran it again."
            )
        customers = _send(programme, base, at(hour + 1))
        outcome = f"{customers} contacted" if customers else "paused, as the first days show a failed model"
        tell(f"{base.batch_date}  {version}  {outcome}{_EVENTS.get(week, '')}")


def _send(programme: Programme, base: Subscribers, now: datetime) -> int:
    """The sender: it asks the gate, contacts whom it names, and logs them."""
    customers = list(gate(programme, now).customers)
    base.contact(customer_keys(customers))
    log = pd.DataFrame({"customer_id": customers, "contacted_at": now.isoformat()})
    log.to_csv(programme.config.resolve("data/contacts.csv"), mode="a", header=False, index=False)
    return len(customers)
