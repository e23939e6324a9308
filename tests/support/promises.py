"""A state machine of ordinary acts and faults, which holds the product to promises P1, P2, P3 and P5.

The model knows customers by a number that no change of ids touches, and counts in calendar days. From the ledger it
takes only who was held out and which incidents are open; everything else it has seen for itself.
"""

import json
import os
import re
import shutil
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError, NoStore
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.export_list import export
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.contact.restored import restored
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import customer_keys
from evalcore.store.database import create_store
from tests.support.receivers import Webhook

DAY, WEEK = timedelta(days=1), timedelta(days=7)
CUSTOMERS = 300
BLIND_AFTER = timedelta(days=30 + 7 + 28)
FORMS = {
    "padded": lambda number: f"{number:06d}",
    "bare": str,
    "prefixed": lambda number: f"DE-{number:06d}",
    "hashed": lambda number: sha256(str(number).encode()).hexdigest()[:16] + "x",
}
CONFIG = """\
owner = "ana"
timezone = "{timezone}"
state_dir = {state_dir}
batches = {{ path = "scores_{{date}}.csv", model_version = "version" }}
labels = {{ path = "labels.csv", complete_through = {{ file = "through.txt" }} }}
economics = {{ cost = 1, save_rate = 0.25, value = 200 }}
models = {{ approval = "{approval}" }}

[contact]
threshold = 0.05
cap = {cap}
cooldown_days = {cooldown_days}
holdout_share = {holdout_share}
exclude = {{ path = "optouts.csv" }}
"""
WRONG_RANKINGS = ("shuffled scores", "reversed scores")
EDITS = [
    *(("cap", cap) for cap in (8, 25, 40)),
    *(("cooldown_days", days) for days in (0, 10, 28, 35)),
    *(("holdout_share", share) for share in (0.0, 0.2, 0.5)),
    *(("timezone", zone) for zone in ("Asia/Shanghai", "America/New_York")),
    *(("approval", approval) for approval in ("person", "automatic", "automatic")),
]


def backed_up(folder, server=None):
    """Copies the store, and returns what `restore` needs."""
    copy = Path(tempfile.mkdtemp(dir=folder)) / "state"
    shutil.copytree(folder / "state", copy)
    return copy, server and server.create(f"TEMPLATE {_database()}")


def restore(folder, backup, server=None):
    shutil.rmtree(folder / "state")
    shutil.copytree(backup[0], folder / "state")
    if server:
        server.drop(_database())
        server.run(f"CREATE DATABASE {_database()} TEMPLATE {backup[1]}")


def _database():
    return os.environ["CHURNWATCH_DATABASE_URL"].rpartition("/")[2]


@dataclass(frozen=True)
class File:
    form: str
    fault: str | None
    version: str


@dataclass
class Known:
    """What the ledger should know, and so what a restore takes back."""

    holdouts: set = field(default_factory=set)
    contact_arm: set = field(default_factory=set)
    checked: dict = field(default_factory=dict)  # the files that were checked live, by Sunday
    stored: dict = field(default_factory=dict)  # by Sunday, the day on which a batch was first stored
    labels_read: date = date.min  # the furthest complete day that the product has seen
    paused_by_hand: set = field(default_factory=set)
    overridden: dict = field(default_factory=dict)  # until when, by incident
    approved: set = field(default_factory=set)  # the versions that may be the approved one; empty before any is
    opened: set = field(default_factory=set)  # the Sundays for which the gate has stood open
    barred: dict = field(default_factory=dict)  # by Sunday, those whom a run could see had opted out or left
    ranking_in_doubt: bool = False  # wrongly ranked scores may have become what is usual

    def copy(self):
        return replace(self, **{name: value.copy() for name, value in vars(self).items() if hasattr(value, "copy")})


class Promises(RuleBasedStateMachine):
    server = None  # a PostgreSQL server, or None for SQLite
    seen = None  # a Counter of outcomes over all runs, to show that the runs reach what they are meant to test

    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.programme = None
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.pager, self.watchdog = (self.cleanup.enter_context(Webhook().up()) for _ in range(2))
        environment = {
            "CHURNWATCH_NOTIFY_URLS": self.pager.url,
            "CHURNWATCH_HEARTBEAT_URL": self.watchdog.heartbeat_url,
        }
        if self.server:
            environment["CHURNWATCH_DATABASE_URL"] = self.server.url(self._new_database())
        self.cleanup.enter_context(mock.patch.dict(os.environ, environment))
        for step in ("render_pages", "render_drilldowns"):
            self.cleanup.enter_context(mock.patch(f"evalcore.jobs.publish.after_commit.{step}"))
        self.settings = {"timezone": "Asia/Shanghai", "cap": 25, "cooldown_days": 28, "holdout_share": 0.2}
        self.settings["approval"] = "person"
        self.real_time, self.clock_error = datetime(2026, 1, 4, 6, tzinfo=UTC), timedelta()
        self.form, self.version, self.feed_stalled = "padded", "v1", False
        self.weeks, self.files, self.events = {}, {}, []
        self.known, self.backup = Known(), None
        self.lists = {}  # by Sunday: the last day on which the gate opened for it, and everybody handed out
        self.customers = {}  # by key, under every form of id

    def teardown(self):
        if self.programme:
            self.programme.close()
        self.cleanup.close()

    @initialize(seed=st.integers(0, 999), weeks=st.sampled_from([0, 3, 6]))
    def start(self, seed, weeks):
        self.random = np.random.default_rng(seed)
        self.numbers, self.risk = np.arange(CUSTOMERS), self.random.normal(size=CUSTOMERS)
        self.opted_out = set(np.argsort(-self.risk)[:4].tolist())
        self._write_opt_outs(self.opted_out)
        self._write_config()
        self._write_feed(self.sunday - DAY)
        create_store(self.config)
        self._live_through(self.sunday)
        for _ in range(weeks):
            self.ordinary_week()
            self.keeps_its_promises()

    # The world

    @property
    def now(self):
        return self.real_time - self.clock_error

    @property
    def today(self):
        return self.now.astimezone(self.config.zone).date()

    @property
    def sunday(self):
        return self.today - DAY * (self.today.isoweekday() % 7)

    def _new_database(self):
        name = self.server.create()
        self.cleanup.callback(self.server.drop, name)
        return name

    def _write_config(self):
        (self.folder / "churnwatch.toml").write_text(CONFIG.format(**self.settings, state_dir='"state"'))
        self.config = load_config(self.folder / "churnwatch.toml")
        self._restart()

    def _restart(self):
        """Ends the long-lived process and starts another, which connects when it is first used."""
        if self.programme:
            self.programme.close()
        self.programme, self.last_list = Programme(self.config), None

    def _live_through(self, sunday):
        """Makes up the customers, scores and cancellations of every week up to that of `sunday`."""
        week = max(self.weeks) + WEEK if self.weeks else sunday - WEEK
        while week <= sunday:
            self.risk = 0.95 * self.risk + 0.31 * self.random.normal(size=CUSTOMERS)
            scores = 1 / (1 + np.exp(2 - 1.2 * self.risk))
            self.weeks[week] = self.numbers.copy(), scores
            for row in np.flatnonzero(self.random.random(CUSTOMERS) < scores / 4):
                self.events.append((int(self.numbers[row]), week + DAY * int(self.random.integers(7))))
                self.numbers[row], self.risk[row] = self.numbers.max() + 1, self.random.normal()
            week += WEEK

    def _write_feed(self, through):
        rows = "".join(f"{FORMS['padded'](number)},{day}\n" for number, day in self.events if day <= through)
        (self.folder / "labels.csv").write_text(f"customer_id,occurred_at\n{rows}")
        (self.folder / "through.txt").write_text(str(through))
        self.through = through

    def _write_opt_outs(self, numbers):
        """Padded ids also stand for bare and prefixed ones."""
        ids = [FORMS[form](number) for number in sorted(numbers) for form in ("padded", "hashed")]
        (self.folder / "optouts.csv").write_text("\n".join(["customer_id", *ids, ""]))

    def _note_barred(self):
        """The label feed has padded ids, so it names nobody in a batch of another form."""
        barred = set(self.opted_out)
        if {file.form for file in self.known.checked.get(self.sunday, ())} == {"padded"}:
            newest = min(self.through, self.today - DAY)
            barred |= {number for number, day in self.events if self.sunday - WEEK <= day <= newest}
        self.known.barred[self.sunday] = barred | self.known.barred.get(self.sunday, set())

    def _deliver(self, sunday, fault=None):
        self._live_through(sunday)
        numbers, scores = self.weeks.get(sunday) or self.weeks[min(self.weeks)]
        ids = [FORMS[self.form](number) for number in numbers.tolist()]
        self.customers.update(zip(customer_keys(ids).tolist(), numbers.tolist(), strict=True))
        if fault == "shuffled scores":
            scores = self.random.permutation(scores)
        elif fault == "reversed scores":
            scores = 1 - scores
        rows = list(zip(ids, scores.tolist(), strict=True))
        if fault == "repeated rows":
            rows += rows[:20]
        elif fault == "blank scores":
            rows = [(customer, "" if row % 3 else score) for row, (customer, score) in enumerate(rows)]
        text = "".join(f"{customer},{score},{self.version}\n" for customer, score in rows)
        (self.folder / f"scores_{sunday}.csv").write_text(f"customer_id,score,version\n{text}")
        self.files[sunday] = File(self.form, fault, self.version)

    def _open_incidents(self):
        with self.programme.store.read() as ledger:
            return ledger.journal().open_incidents

    def _run(self, job):
        """A scheduled run. P5: if its heartbeat goes out, the pager has heard of every pause that no person made."""
        pings = len(self.watchdog.pings)
        result = job(self.programme, self.now)
        told = set(re.findall(r"ncident (\d+)", json.dumps(self.pager.received)))
        waiting = [each.incident for each in result.situation.incidents if not each.incident.by and not each.override]
        if len(self.watchdog.pings) > pings:
            assert all(str(incident.id) in told for incident in waiting), "P5: a pause has reached nobody"
        else:
            self.seen["heartbeats withheld"] += 1
        self._must_not_be_blind(result.situation)
        return result

    def _must_not_be_blind(self, situation):
        """P3: contact is closed once a batch has waited too long for its labels, unless a person overrides that."""
        unlabelled = [day for day in self.known.stored if day + 29 * DAY > self.known.labels_read]
        limits = [max(day + BLIND_AFTER, self.known.stored[day] + 29 * DAY) for day in unlabelled]
        if any(limit <= self.today for limit in limits):
            self.seen["blind"] += 1
            overridden = any(self.now < until for until in self.known.overridden.values())
            assert overridden or not situation.open, "P3: open with no labels"

    def _note_checked(self, sunday):
        """A wrong ranking counts as a fault once three sound weeks in a row have shown what is usual."""
        file = self.files[sunday]
        if file.fault in WRONG_RANKINGS:
            weeks = [sunday - WEEK * back for back in (1, 2, 3)]
            earlier = {(other.form, other.fault) for week in weeks for other in self.known.checked.get(week, ())}
            if self.known.ranking_in_doubt or not self.known.opened >= set(weeks) or earlier != {(file.form, None)}:
                file, self.known.ranking_in_doubt = replace(file, fault=None), True
            else:
                self.seen["wrong rankings"] += 1
        self.known.checked[sunday] = (*self.known.checked.get(sunday, ()), file)

    def _note_stored(self, sunday):
        if self.files[sunday].fault != "repeated rows":  # those can never be scored
            self.known.stored.setdefault(sunday, self.today)
        else:
            self.known.stored.pop(sunday, None)

    # Ordinary acts

    @rule()
    def ordinary_week(self):
        """On to the next Sunday: the evaluation, the batch and its check."""
        self.move_the_clock(days=7 - self.today.isoweekday() % 7)
        self.evaluate()
        self.deliver_and_check(fault=None)

    @rule(weeks=st.integers(1, 3))
    def weeks_with_somebody_on_call(self, weeks):
        for _ in range(weeks):
            self.ordinary_week()
            self.keeps_its_promises()
            self.resume()
            self.keeps_its_promises()

    @rule(days=st.sampled_from([1, 2, 4, 7, 15]))
    def move_the_clock(self, days):
        self.real_time += DAY * days
        self._live_through(self.sunday)
        if not self.feed_stalled:
            self._write_feed(max(self.through, self.today - DAY))

    @rule(fault=st.sampled_from([None, None, None, "repeated rows", "blank scores", *WRONG_RANKINGS]))
    def deliver_and_check(self, fault):
        self._deliver(self.sunday, fault)
        self.check()

    @precondition(lambda self: self.sunday in self.files)
    @rule()
    def check(self):
        with suppress(ChurnwatchError):  # such as a pruned Sunday, under a clock that was set back
            self._run(check)
            self._note_checked(self.sunday)
            self._note_stored(self.sunday)
            self._note_barred()

    @rule()
    def evaluate(self):
        self.known.labels_read = max(self.known.labels_read, self.through)
        self._run(evaluate)
        self._note_barred()

    @rule(run=st.sampled_from([None, "evaluate", "evaluate", "check"]))
    def customers_opt_out_and_leave(self, run):
        """Two days pass. The feed runs on, and two customers who were handed out opt out."""
        _, handed = self.lists.get(self.sunday, (None, {}))
        self.opted_out |= set(sorted(set(handed) - self.opted_out)[:2])
        self._write_opt_outs(self.opted_out)
        self.move_the_clock(days=2)
        if run == "evaluate":
            self.evaluate()
        elif run and self.sunday in self.files:
            self.check()

    @rule(weeks=st.integers(1, 3))
    def backfill(self, weeks):
        days = [self.sunday - WEEK * back for back in range(weeks, 0, -1)]
        for day in days:
            self._deliver(day)
        self.known.labels_read = max(self.known.labels_read, self.through)
        with suppress(ChurnwatchError):
            backfill(self.programme, self.now, days[0], days[-1])

    @rule()
    def pause(self):
        situation = decisions.pause(self.programme, self.now, by="ana", reason="By hand.")
        self.known.paused_by_hand |= {
            each.incident.id for each in situation.incidents if each.incident.rule == "manual"
        }

    @rule()
    def resume(self):
        for incident in self._open_incidents():
            with suppress(ChurnwatchError):
                decisions.resume(self.programme, self.now, incident.id, by="ana", cause="A cause.", fix="A fix.")
                self.known.paused_by_hand.discard(incident.id)
                self.seen["resumed"] += 1

    @rule(days=st.sampled_from([0, 2, 20]))
    def override(self, days):
        for incident in self._open_incidents():
            with suppress(ChurnwatchError):
                decisions.override(self.programme, self.now, incident.id, by="ana", reason="A reason.", days=days)
                self.known.overridden[incident.id] = self.now + DAY * days

    @rule(version=st.sampled_from(["v1", "v2", "v3"]), approved=st.booleans())
    def deploy(self, version, approved):
        self.version = version
        if approved:
            decisions.approve(self.programme, self.now, version, by="ana")
            self.known.approved = {version}

    @rule()
    def roll_back(self):
        with suppress(ChurnwatchError):
            self.version = decisions.rollback(self.programme, self.now, by="ana").version
            self.known.approved = {self.version}

    @rule()
    def pin_this_week(self):
        """A pin accepts a batch's ranking and ids. Under new ids the holdout starts afresh, but not the cooldown."""
        with suppress(ChurnwatchError):
            decisions.approve(self.programme, self.now, self.version, by="ana", reference=[self.sunday])
            self.known.approved = {self.version}
            checked = self.known.checked.get(self.sunday, ())
            if any(file.fault in WRONG_RANKINGS for file in checked):
                self.known.checked[self.sunday] = (*checked, replace(checked[-1], fault=None))
                self.known.ranking_in_doubt = True
            if len({file.form for file in self.files.values()} | self.forms_used) > 1:
                self.known.holdouts, self.known.contact_arm = set(), set()

    @rule()
    def prune(self):
        with suppress(ChurnwatchError):
            prune(self.programme, self.now, by="ana", days=37, unscored=True)

    @rule(edit=st.sampled_from(EDITS))
    def edit_the_config(self, edit):
        self.settings[edit[0]] = edit[1]
        self._write_config()

    @rule()
    def back_up(self):
        self._restart()
        self.backup = backed_up(self.folder, self.server), self.known.copy()
        if self.server:
            self.cleanup.callback(self.server.drop, self.backup[0][1])

    # Faults

    forms_used = frozenset(["padded"])

    @rule(form=st.sampled_from(["padded", "padded", "bare", "prefixed", "hashed"]))
    def change_ids(self, form):
        # Until two lists have shown how customers carry over, wholly new ids are just a programme of new customers.
        if form != "hashed" or len(self.known.holdouts | self.known.contact_arm) > 80:
            self.form, self.forms_used = form, self.forms_used | {form}

    @rule(stalled=st.booleans())
    def stall_the_feed(self, stalled):
        self.feed_stalled = stalled

    @precondition(lambda self: self.sunday in self.known.opened)
    @rule(emptied=st.booleans(), job=st.sampled_from(["check", "evaluate"]))
    def lose_the_opt_outs_for_a_while(self, emptied, job):
        """P2: no override opens the gate while it is not known who has opted out."""
        (self.folder / "optouts.csv").unlink()
        if emptied:
            self._write_opt_outs([])
        if job == "evaluate":
            self.known.labels_read = max(self.known.labels_read, self.through)
        self._run(evaluate if job == "evaluate" else check)
        self.override(days=2)
        self.resume()
        assert not gate(self.programme, self.now).open, "P2: open without the opt-outs"
        self.seen["opt-outs lost"] += 1
        self._write_opt_outs(self.opted_out)
        self.check()
        self.resume()

    @rule(down=st.booleans())
    def take_the_pager_down(self, down):
        self.pager.status = 503 if down else 200

    @rule(days=st.sampled_from([3, 7]), run=st.booleans())
    def set_the_clock_back_for_a_while(self, days, run):
        self.clock_error = DAY * days
        self.keeps_its_promises()
        if run and self.sunday in self.files:
            self.check()
            self.keeps_its_promises()
        self.clock_error = timedelta()

    @precondition(lambda self: self.backup)
    @rule()
    def restore(self):
        """As the manual says, with the lists that the sender exported."""
        self._restart()
        restore(self.folder, self.backup[0], self.server)
        self.known = self.backup[1].copy()
        self.pager.received.clear()  # incident numbers start again from the backup's
        self.pager.received += [f"incident {incident.id}" for incident in self._open_incidents()]
        paths = []
        for sunday, (day, handed) in self.lists.items():
            paths.append(self.folder / f"list_{day}_of_{sunday}.json")
            export(sorted(handed.values()), paths[-1])
        restored(self.programme, self.now, by="ana", lists=paths, waiver=None if paths else "Nothing was ever sent.")
        if self.form == "hashed":
            self.form = "padded"

    @rule(job=st.sampled_from(["check", "evaluate", "pause", "gate"]))
    def lose_the_store_for_a_while(self, job):
        """P1: nothing starts a store by accident."""
        if self.sunday not in self.files:
            self._deliver(self.sunday)  # so that only the store is missing
        (self.folder / "state").rename(self.folder / "unmounted")
        empty = {"CHURNWATCH_DATABASE_URL": self.server.url("postgres")} if self.server else {}
        with mock.patch.dict(os.environ, empty):
            self._is_refused(job, self.config)
        assert not (self.folder / "state").exists(), "P1: a store was made by accident"
        (self.folder / "unmounted").rename(self.folder / "state")

    @rule(job=st.sampled_from(["check", "evaluate", "pause", "gate"]), name=st.sampled_from(["fr", "churnwatch"]))
    def run_another_programme_on_this_store(self, job, name):
        """P1: nothing uses another programme's store, though neither config gives a name."""
        other = self.folder / "other"
        other.mkdir(exist_ok=True)
        settings = self.settings | {"cap": 30, "state_dir": json.dumps(str(self.folder / "state"))}
        (other / f"{name}.toml").write_text(CONFIG.format(**settings))
        (other / f"scores_{self.sunday}.csv").write_text("customer_id,score,version\nfr1,0.5,v1\nfr2,0.1,v1\n")
        self._is_refused(job, load_config(other / f"{name}.toml"))

    def _is_refused(self, job, config):
        jobs = {
            "check": check,
            "evaluate": evaluate,
            "gate": gate,
            "pause": partial(decisions.pause, by="ana", reason="No."),
        }
        with Programme(config) as programme, pytest.raises(NoStore):
            jobs[job](programme, self.now)

    # The sender, after every step

    @invariant()
    def keeps_its_promises(self):
        if self.known.approved and self.settings["approval"] == "automatic":
            self.known.approved |= self._versions_checked(self.sunday)
        answer = gate(self.programme, self.now)
        self.seen["open" if answer.open else "closed"] += 1
        if not answer.open:
            assert answer.customers == ()
            return
        keys = customer_keys(list(answer.customers)).tolist()
        handed = {self.customers[key]: customer for key, customer in zip(keys, answer.customers, strict=True)}
        self.seen["withdrawn"] += bool(answer.withdrawn)
        self._rests_on_evidence(answer.batch)
        self._hands_out_nobody_who_must_not_be(answer.batch, set(handed))
        day, earlier = self.lists.get(answer.batch, (self.today, {}))
        self.lists[answer.batch] = day, earlier | handed

    def _rests_on_evidence(self, sunday):
        overridden = {incident for incident, until in self.known.overridden.items() if self.now < until}
        assert sunday == self.sunday, "P3: not this week's list"
        assert self.known.paused_by_hand <= overridden, "P3: open during a pause"
        faults = {file.fault for file in self.known.checked.get(sunday, ())}
        assert None in faults or (overridden and faults - {"repeated rows"}), "P3: open on no sound batch"
        versions = self._versions_checked(sunday)
        self.known.approved = self.known.approved or versions
        assert versions & self.known.approved, "P3: open on a version that is not approved"
        self.known.opened.add(sunday)

    def _versions_checked(self, sunday):
        return {file.version for file in self.known.checked.get(sunday, ())}

    def _held_out(self, sunday, handed):
        """The holdouts of the released list. The ledger is asked again only when the gate's answer changes."""
        if self.last_list != (sunday, handed):
            with self.programme.store.read() as ledger:
                check_id = ledger.for_gate(sunday, releases_since=sunday).released[sunday].check_id
                listing = ledger.listings([check_id])[check_id]
            arms = zip(listing.keys, listing.holdout, strict=True)
            self.last_list, self.held = (sunday, handed), {self.customers[key] for key, held in arms if held}
        return self.held

    def _hands_out_nobody_who_must_not_be(self, sunday, handed):
        held = self._held_out(sunday, handed)
        assert not held & self.known.contact_arm, "P2: a contacted customer became a holdout"
        self.known.holdouts |= held
        self.known.contact_arm |= handed
        assert not handed & self.known.holdouts, "P2: a holdout"
        assert not handed & self.known.barred.get(sunday, set()), "P2: opted out or gone"
        assert len(handed) <= self.settings["cap"], "P2: past the cap"
        assert sunday >= max(self.lists, default=sunday), "P2: a list older than the newest"
        assert sunday not in self.lists or len(handed | set(self.lists[sunday][1])) <= 40, "P2: a second list"
        for other, (day, customers) in self.lists.items():
            if other != sunday and (self.today - day).days < self.settings["cooldown_days"]:
                assert not handed & set(customers), f"P2: handed out again after {(self.today - day).days} days"
