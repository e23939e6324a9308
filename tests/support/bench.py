"""The rules on frames, with no file and no store. `Bench` is the in-memory `Desk`, and `Crowd` the in-memory `Team`."""

import tomllib
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from evalcore.config.file import parse_config
from evalcore.reports.text.messages import is_news
from evalcore.rules.batch import customer_keys
from evalcore.rules.checks.run import inspect, repeats
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.holdout import assignments, newcomers_of
from evalcore.rules.gate import handout
from evalcore.rules.incidents.decide import policy_change, settle
from evalcore.rules.incidents.status import situation_of
from evalcore.rules.labels.feed_health import Feed
from evalcore.rules.labels.scoring import Scorer
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import UNVERSIONED
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, Reference, Resume
from evalcore.rules.schedule import DAY
from evalcore.simulation.exports import CONFIG, FAULTS, frame_of
from evalcore.simulation.subscribers import Subscribers, Traits
from tests.support.desk import FIRST, VALUES, cancellations, sunday
from tests.support.frames import delivery_of, events_of


class Shelf:
    """What a store keeps beside the history. It is the scorer's `Shelf`."""

    def __init__(self):
        self.inspections, self.batches = {}, {}  # by check id
        self.revisions, self.early_scores, self.curves, self.errors = {}, {}, {}, {}  # likewise
        self.outcomes = {}  # by digest
        self.readings = []

    def batch(self, check, *, features):
        return self.batches.get(check.id)

    def head(self, check):
        return self.batches.get(check.id)

    def profiles(self, checks):
        return [self.inspections[check.id].profile for check in checks]

    def listings(self, check_ids):
        return {check_id: self.inspections[check_id].listing for check_id in check_ids}

    def churned(self, measured):
        return self.outcomes[measured.outcomes_digest].churned

    def last_seen_incomplete(self, day):
        return max((reading.at for reading in self.readings if reading.furthest < day), default=None)

    def keep_scorecard(self, card, *, curves, errors, outcomes):
        self.revisions.setdefault(card.check_id, []).append(card)
        self.curves[card.check_id], self.errors[card.check_id] = curves, errors
        self.outcomes[card.outcomes_digest] = outcomes

    def keep_early_score(self, early):
        self.early_scores[early.check_id] = early


class Bench:
    """Hand-made batches and labels. A week is counted from `FIRST`."""

    def __init__(self, values=VALUES):
        self.values, self.history, self.shelf = dict(values), History(), Shelf()
        self.frames = {}  # by week
        self.events = []  # the label feed: pairs of id and time
        self.news = []  # the entries that people were told of
        self.set()

    def set(self, **sections):
        for name, value in sections.items():
            self.values[name] = {**self.values.get(name, {}), **value} if isinstance(value, dict) else value
        self.config = parse_config(self.values, Path("churnwatch.toml"))
        return self

    def at(self, week, day=0, hour=6):
        return self.config.schedule.instant(sunday(week) + DAY * day, hour)

    def deliver(self, week, frame):
        """Notes a cancellation within the batch's first week for each row marked `churned`."""
        self.frames[week] = frame
        self.events += cancellations(week, frame)

    def check(self, week, frame=None, **when):
        """Checks the week's batch live, and settles. Returns the `Check`."""
        if frame is not None:
            self.deliver(week, frame)
        now = self.at(week, **when)
        check = self.inspect(week, now, live=True)
        self.settle(now)
        return check

    def backfill(self, frames, first=0):
        """Measures consecutive weeks, five weeks after the last. Returns what was `Scored`."""
        weeks = dict(enumerate(frames, first))
        later = max(weeks) + 5
        for week, frame in weeks.items():
            self.deliver(week, frame)
            self.inspect(week, self.at(later), live=False)
        return self.score(self.at(later), sunday(later) - DAY, importing=True)

    def evaluate(self, week, through=None, *, day=0, hour=5, accept=False):
        """Scores and settles, on a feed that is complete through yesterday. Returns what was `Scored`."""
        now = self.at(week, day, hour)
        scored = self.score(now, through or sunday(week) + DAY * (day - 1), accept=accept)
        self.settle(now)
        return scored

    def inspect(self, week, now, *, live):
        delivery, shelf = delivery_of(self.frames[week], self.config), self.shelf
        subject = Subject(
            delivery=delivery,
            digest=delivery.batch.digest(),
            batch_date=sunday(week),
            live=live,
            now=now,
            history=self.history,
            archive=Archive(
                shelf.listings(shelf.inspections), profiles=shelf.profiles, head=shelf.head, arms=self.arms()
            ),
            config=self.config,
        )
        inspection = inspect(subject)
        repeated = repeats(inspection.check, self.history)
        if repeated:
            return repeated
        check = replace(inspection.check, id=len(self.history.checks) + 1)
        shelf.inspections[check.id], shelf.batches[check.id] = inspection, delivery.batch
        self.history = replace(self.history, checks=(*self.history.checks, check))
        self.history = self.history.noting(*newly_formed(self.history, now))
        return check

    def score(self, now, through, **options):
        shelf = self.shelf
        scorer = Scorer(self.history, self.arms, shelf, now=now, config=self.config, **options)
        reading = scorer.run(Feed(through, None, lambda: events_of(self.events, self.config)))
        shelf.readings.append(reading)
        cards = {check_id: revisions[-1] for check_id, revisions in shelf.revisions.items()}
        self.history = self.history.measured(cards, dict(shelf.early_scores), reading)
        return scorer.summary(reading)

    def settle(self, now, *decisions):
        change = policy_change(self.history, now, self.config)
        if change:
            self.history = self.history.noting(change)
        settled = settle(self.history.noting(*decisions), now, self.config)
        self.history, self.now = settled.history, now
        self.news += filter(is_news, (*decisions, *settled.entries))

    def approve(self, now, version):
        threshold = self.config.contact.threshold
        self.settle(now, Approval(now, "approve", version, "ana", threshold, threshold))

    def pin(self, week, version=UNVERSIONED):
        """A person makes the week's batch the reference, at 07:00 of its first day."""
        now = self.at(week, hour=7)
        self.history = self.history.noting(Reference(now, version, {sunday(week): self.checked(week).id}, "ana"))
        self.approve(now, version)

    def resume(self, now):
        """Resumes the one open incident if its evidence is met, and says whether it was."""
        (standing,) = situation_of(self.history, now, self.config).incidents
        evidence = standing.evidence
        if evidence.met:
            self.settle(now, Resume(now, standing.incident.id, "ana", "c", "f", evidence.found, evidence.judge_from))
        return evidence.met

    def released_lists(self):
        return self.shelf.listings([release.check_id for release in self.history.releases])

    def arms(self):
        """Whole lists give the same arms as their newcomers."""
        whole = {check_id: newcomers_of(listing, ()) for check_id, listing in self.released_lists().items()}
        return assignments(self.history, whole)

    def handout(self, week):
        """The ids that a sender gets at noon, best first."""
        places = handout(self.history, self.released_lists(), self.at(week, hour=12), self.config).places
        return tuple(self.shelf.inspections[self.checked(week).id].ids[place] for place in places)

    @property
    def open(self):
        """Whether contact was open after the last check, evaluation or decision."""
        return not handout(self.history, self.released_lists(), self.now, self.config).reasons

    @property
    def incidents(self):
        """The rule of each open incident."""
        return [incident.rule for incident in self.history.open_incidents]

    def alert(self, rule, week, day=0):
        return next(alert for alert in self.status(week, day).alerts if alert.rule == rule)

    def alerts(self, week, day=0):
        return {alert.rule: alert.state for alert in self.status(week, day).alerts}

    def status(self, week, day=0):
        return situation_of(self.history, self.at(week, day, 12), self.config)

    def checked(self, week):
        return self.history.batches[sunday(week)]

    def card(self, week):
        return self.history.scorecards[self.checked(week).id]

    def early(self, week):
        return self.history.early_scores[self.checked(week).id]

    def revisions(self, week):
        return self.shelf.revisions[self.checked(week).id]


class Crowd(Bench):
    """A bench on simulated customers. `week` is the one that they have reached."""

    def __init__(self, *, customers=2000, seed=1, **traits):
        super().__init__(tomllib.loads(CONFIG.format(timezone="Asia/Shanghai", threshold=0.25)))
        self.base = Subscribers(Traits(customers=customers, **traits), FIRST, ZoneInfo("Asia/Shanghai"), seed)
        self.week, self.version = 0, "v1"

    def frame(self, fault=None):
        frame = frame_of(self.base.batch(), self.version)
        return FAULTS[fault](frame) if fault else frame

    def check_now(self, fault=None, **when):
        return self.check(self.week, self.frame(fault), **when)

    def contact(self):
        self.base.contact(customer_keys(list(self.handout(self.week))))

    def pass_week(self):
        ids, events = self.base.live_week()
        self.events += zip(ids, events.at, strict=True)
        self.week += 1

    def run_weeks(self, weeks, fault=None, through=None):
        """Checks, contacts whom the gate permits, and evaluates. Returns in which weeks contact was open."""
        opened = []
        for _ in range(weeks):
            self.check_now(fault)
            opened.append(self.open)
            self.contact()
            self.pass_week()
            self.evaluate(self.week, through)
        return opened

    def run_until_paused(self, most, **options):
        """How many more lists went out."""
        lists = 0
        while not self.incidents and lists < most:
            lists += sum(self.run_weeks(1, **options))
        return lists


class Retrained(Crowd):
    """A pipeline that names a new version every week, and needs no approval."""

    def __init__(self, customers=12_000, **traits):
        super().__init__(customers=customers, **traits)
        self.set(models={"approval": "automatic"}, acceptance={"precision": 0.4})

    def check_now(self, fault=None, **when):
        self.version = f"week-{self.week}"
        return super().check_now(fault, **when)
