"""Measures every window that has matured, and again wherever its labels or weights have changed."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.jobs.monitor.inputs import Feed
from evalcore.jobs.monitor.scoring_windows import Scorer, mature_windows, window_name
from evalcore.jobs.programme import Programme
from evalcore.jobs.steps import Progress, silently
from evalcore.rules.contact.holdout import Assignments, assignments
from evalcore.rules.findings import passed_over
from evalcore.rules.labels import feed_health as feed
from evalcore.rules.labels import trust
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.scorecards import FeedReading, Measurement
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.scorecard import method_digest
from evalcore.store.frozen import DamagedFile

SCORE_LOCK = "score"


@dataclass(frozen=True)
class Scored:
    complete_through: date
    scored: tuple[date, ...]
    revised: tuple[date, ...]
    early: tuple[date, ...]
    findings: tuple[Finding, ...]


def score_matured(
    programme: Programme,
    labels: Feed,
    now: datetime,
    *,
    accept: bool = False,
    importing: bool = False,
    assigned: Assignments | None = None,
    progress: Progress = silently,
) -> Scored:
    """Each window commits by itself. `accept` takes the feed at its word; `assigned` replaces the store's own arms.

    When `importing`, new labels for a backfilled Sunday mend the import, and are not taken to have come late.

    Raises:
        DamagedFile: for a frozen batch that cannot be read, once all the others are scored.
    """
    config = programme.config
    with programme.store.lock(SCORE_LOCK):
        with programme.store.read() as ledger:
            history, listings = ledger.history(), ledger.released_listings()
        declared, today, previous = labels.complete_through, programme.schedule.day_of(now), history.feed
        claim = feed.Claim(declared, previous.furthest if previous else date.min, today)
        ahead, receded = feed.AHEAD.detect(claim), feed.RECEDED.detect(claim)
        through = labels.believed_through(now, config.zone)
        due = mature_windows(history, through, today, config)
        names = [window_name(check, days) for check, days in due]
        state = (names, len(listings), config.policy["labels"], method_digest(config), bool(ahead))
        fingerprint = labels.fingerprint and digest(labels.fingerprint, state)
        seen = previous.seen if previous else {}
        reading = FeedReading(now, declared, min(through, today - DAY), fingerprint, (), seen)
        made: list[Measurement] = []
        damage: list[DamagedFile] = []
        if receded and not accept:
            reading = replace(reading, furthest=claim.furthest, fingerprint=None, findings=(trust.finding(receded),))
        elif previous and not accept and fingerprint and fingerprint == previous.fingerprint:
            reading = replace(reading, findings=previous.findings)
        else:
            arms = assigned or assignments(history, listings)
            events = labels.events()
            scorer = Scorer(
                programme.store, history, listings, events, arms, now, config, accept=accept, importing=importing
            )
            for batch_date in progress(scorer.plan(due), "Scoring"):
                scorer.score(batch_date)
            made, damage = scorer.made, scorer.damage
            suspicions = [ahead, *scorer.suspicions] if ahead else scorer.suspicions
            findings = (*map(trust.finding, suspicions), *passed_over(events.notes))
            reading = replace(reading, findings=findings, seen=scorer.seen, fingerprint=None if damage else fingerprint)
        if previous is None or _is_news(reading, previous, config):
            with programme.store.write() as ledger:
                ledger.add_feed_reading(reading)
    if damage:
        raise damage[0]
    full = [each for each in made if each.days == config.labels.horizon_days]
    return Scored(
        declared,
        scored=tuple(each.batch_date for each in full if each.revision == 1),
        revised=tuple(each.batch_date for each in full if each.revision > 1),
        early=tuple(each.batch_date for each in made if each not in full),
        findings=(*reading.findings, *trust.doubted(full)),
    )


def _is_news(reading: FeedReading, previous: FeedReading, config: Config) -> bool:
    """A day's first reading is, and any that differs from the last."""
    first_today = config.schedule.day_of(previous.at) < config.schedule.day_of(reading.at)
    return first_today or replace(reading, at=previous.at) != previous
