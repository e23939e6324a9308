"""A retention team on simulated customers, with a folder, a config and a calendar of its own."""

import subprocess
import sys
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from evalcore.config.file import load_config
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.status import status
from evalcore.rules.batch import customer_keys
from evalcore.rules.schedule import DAY, WEEK, Schedule
from evalcore.simulation.exports import CONFIG, FAULTS, Pipeline, frame_of
from evalcore.simulation.subscribers import Subscribers, Traits
from evalcore.store.database import create_store, open_store


class Team:
    def __init__(
        self, folder, *, customers=2000, start=date(2026, 1, 4), timezone="Asia/Shanghai", seed=1, store=True, **traits
    ):
        """Makes the team's store where the environment points now, unless `store` is false."""
        self.folder, self.version = folder, "v1"
        self.path = folder / "churnwatch.toml"
        folder.mkdir(parents=True, exist_ok=True)
        self.path.write_text(CONFIG.format(timezone=timezone, threshold=0.25))
        self.base = Subscribers(Traits(customers=customers, **traits), start, ZoneInfo(timezone), seed)
        self.pipeline = Pipeline(self.base, folder, ZoneInfo(timezone))
        if store:
            self.create()

    @classmethod
    def ending_today(cls, folder, weeks_before, timezone="Asia/Shanghai", **options):
        """A team that reaches the real latest Sunday after `weeks_before` weeks, for commands on the real clock."""
        start = Schedule(ZoneInfo(timezone)).current(datetime.now(UTC)) - WEEK * weeks_before
        return cls(folder, start=start, timezone=timezone, **options)

    @property
    def config(self):
        return load_config(self.path)

    @property
    def sunday(self):
        return self.base.batch_date

    def create(self):
        create_store(self.config)

    @property
    def programme(self):
        """A new one each time, as each command has."""
        return Programme(self.config)

    def at(self, day=0, hour=6):
        return self.config.schedule.instant(self.sunday + DAY * day, hour)

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.path.write_text(self.path.read_text().replace(old, new, 1))

    def add(self, toml):
        self.path.write_text(f"{self.path.read_text()}\n{toml}\n")

    def frame(self):
        return frame_of(self.base.batch(), self.version)

    def deliver(self, frame=None, fault=None):
        frame = self.frame() if frame is None else frame
        self.pipeline.deliver(FAULTS[fault](frame) if fault else frame)
        return frame

    def pass_week(self):
        self.pipeline.live_week()

    def deliver_past(self, weeks):
        """Delivers past weeks without running churnwatch. Returns the first and last Sunday."""
        first = self.sunday
        for _ in range(weeks):
            self.deliver()
            self.pass_week()
        return first, self.sunday - WEEK

    def run_weeks(self, weeks):
        """Delivers, checks, contacts whom the gate permits, and evaluates early on the next Sunday."""
        for _ in range(weeks):
            self.deliver()
            self.check()
            self.contact()
            self.pass_week()
            self.evaluate(hour=5)

    def contact(self):
        self.base.contact(customer_keys(list(self.gate().customers)))

    def check(self, day=0, hour=6):
        return check(self.programme, self.at(day, hour))

    def evaluate(self, day=0, hour=7, **options):
        return evaluate(self.programme, self.at(day, hour), **options)

    def gate(self, day=0, hour=12):
        return gate(self.programme, self.at(day, hour))

    def status(self, day=0, hour=12):
        return status(self.programme, self.at(day, hour))

    def alerts(self, day=0, hour=12):
        return {alert.rule: alert.state for alert in self.status(day, hour).alerts}

    def history(self):
        return self.programme.history()

    def messages(self):
        with open_store(self.config) as store, store.read() as ledger:
            return ledger.messages()

    def command(self, *arguments, **options):
        """Runs the real command in the team's folder, on the real clock."""
        line = [sys.executable, "-m", "evalcore.flows.cli", *map(str, arguments)]
        return subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False, **options)
