"""An incident's page: the evidence, the likely cause, what is at stake, and the way back."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from evalcore.reports.charts import batch_charts
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Chart
from evalcore.reports.charts.incident_charts import evidence
from evalcore.reports.pages.batch import ColumnRow, by_concern
from evalcore.reports.text.audit_log import Event, audit_log, told
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.verdicts import BASES, Headline
from evalcore.reports.text.words import interval, number
from evalcore.rules.incidents.advice import file_of, resume_command
from evalcore.rules.incidents.diagnosis import Cause, Diagnosis, Likelihood
from evalcore.rules.incidents.status import OpenIncident, Situation
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import (
    AlertChange,
    Approval,
    Band,
    Entry,
    Incident,
    Override,
    PolicyChange,
    Recovery,
    Resume,
)
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.economics import NET_LOSS
from evalcore.stats.estimate import Estimate

_CAUSES: dict[Cause, str] = {
    "data": "the data",
    "label_feed": "the label feed",
    "population": "the population",
    "model": "the model",
    "costs": "the costs",
}
_LIKELIHOODS: dict[Likelihood, Headline] = {
    "likely": Headline("bad", "Likely"),
    "possible": Headline("warn", "Possible"),
    "unknown": Headline("plain", "Unknown"),
    "ruled_out": Headline("good", "Ruled out"),
}
_LATELY_WEEKS = 16  # in a small base, a bad model takes months to prove itself so
_LATELY = timedelta(weeks=_LATELY_WEEKS)
_COLUMNS = 5
_EVENTS = 60


@dataclass(frozen=True)
class Stake:
    """One tile of what is at stake."""

    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class IncidentView:
    """All that an incident's page shows."""

    incident: Incident
    situation: Situation
    opened: OpenIncident | None
    resume: Resume | None
    resume_command: Command
    source: Fact | None  # the file that was at fault, and its owner
    cause: str  # empty where no cause is weighed, as for a pause by hand
    hindsight: Fact | None  # what has come to light since
    caveats: tuple[str, ...]
    suspects: tuple[tuple[str, Headline, Fact], ...]  # name, likelihood, why
    evidence: tuple[Chart, ...]
    batch: date | None  # the one that the columns come from
    columns: tuple[ColumnRow, ...]
    slices: Chart | None
    changes: tuple[Event, ...]
    lately_weeks: int
    stakes: tuple[Stake, ...]
    timeline: tuple[Event, ...]


def incident_view(
    incident: Incident, present: Present, situation: Situation, *, diagnosis: Diagnosis, profiles: Profiles | None
) -> IncidentView:
    """The page of an open or closed incident. `profiles` are those of the diagnosis's check, if it has one."""
    history, check, pool = present.history, diagnosis.check, diagnosis.pool
    resumes = {resume.incident: resume for resume in history.entries(Resume)}
    still_open = {opened.incident.id: opened for opened in situation.incidents}
    resume, trigger = resumes.get(incident.id), BY_CODE[incident.rule]

    caveats: list[str] = []
    slices = None
    if pool and incident.fault in ("performance", "economic"):
        bases = {card.basis for card in pool}
        caveats = [meaning for basis, meaning in BASES.items() if basis in bases]
        slices = batch_charts.slices(pool[-1].slices, f"Slices of {pool[-1].batch_date}")
    columns: list[ColumnRow] = []
    if check and profiles and incident.fault not in ("labels", "restore"):  # no column bears on those two
        columns = by_concern(check, profiles)[:_COLUMNS]
    suspects = [
        (_CAUSES[suspect.cause], _LIKELIHOODS[suspect.likelihood], suspect.why) for suspect in diagnosis.suspects
    ]
    return IncidentView(
        incident=incident,
        situation=situation,
        opened=still_open.get(incident.id),
        resume=resume,
        resume_command=resume_command(incident),
        source=file_of(incident.batch_date, present.config) if incident.findings else None,
        cause=_cause(diagnosis),
        hindsight=trigger.hindsight(incident, present) if trigger.hindsight else None,
        caveats=tuple(caveats),
        suspects=tuple(suspects),
        evidence=tuple(evidence(incident, present, diagnosis=diagnosis, profiles=profiles)),
        batch=check.batch_date if check else None,
        columns=tuple(columns),
        slices=slices,
        changes=_changes_before(incident, history),
        lately_weeks=_LATELY_WEEKS,
        stakes=(_held_back(incident, resume, present), *_weekly_money(incident, diagnosis, present)),
        timeline=_timeline(incident, resume, history),
    )


def _cause(diagnosis: Diagnosis) -> str:
    if diagnosis.cause:
        return f"The cause looks like {_CAUSES[diagnosis.cause]}."
    return "The evidence points to no single cause." if diagnosis.suspects else ""


def _changes_before(incident: Incident, history: History) -> tuple[Event, ...]:
    """The changes of model, band and policy that came shortly before it."""
    changes = []
    for entry in history.journal:
        is_change = isinstance(entry, Approval | Band) or (isinstance(entry, PolicyChange) and entry.changes)
        if is_change and incident.at - _LATELY <= entry.at <= incident.at:
            changes.append(entry)
    return tuple(told(change) for change in changes[-_EVENTS:])


def _held_back(incident: Incident, resume: Resume | None, present: Present) -> Stake:
    """The contacts on the lists that were not released while it was open."""
    history = present.history
    last = present.config.schedule.current(resume.at if resume else present.now)
    during = [check for check in history.batches.values() if incident.batch_date <= check.batch_date <= last]
    held = [check for check in during if check.live and check.batch_date not in history.released]
    waiting = sum(check.list_size - check.holdouts for check in held)
    detail = f"on {counted(len(held), 'list')} not released" if held else "no list has been held back"
    release = history.released.get(incident.batch_date)
    if release and release.at < incident.at:
        detail += f"; that of {incident.batch_date} was already out, and the sender may have it"
    return Stake("Contacts held back", f"{waiting:,}", detail)


def _weekly_money(incident: Incident, diagnosis: Diagnosis, present: Present) -> list[Stake]:
    """What one list costs and should gain, by the last clean batch up to the incident."""
    batches = present.history.batches.values()
    clean = [check for check in batches if check.clean and check.batch_date <= incident.batch_date]
    if not clean:
        return []
    check, cost = clean[-1], incident.economics.cost
    holdouts = check.holdouts if check.live else round(check.list_size * present.config.contact.holdout_share)
    size = check.list_size - holdouts
    stakes = [Stake("One list's spend", number(size * cost, "whole"), f"{counted(size, 'contact')} at {cost:.4g} each")]
    gain, source = _weekly_gain(incident, diagnosis, check=check, size=size)
    if gain.value is not None:
        detail = f"{interval(gain, 'whole')}, {source}"
        stakes.append(Stake("One list's expected gain", number(gain.value, "whole"), detail))
    return stakes


def _weekly_gain(incident: Incident, diagnosis: Diagnosis, *, check: Check, size: int) -> tuple[Estimate, str]:
    """The gain of `size` contacts by the best evidence at hand, and a phrase that names that evidence."""
    measured = incident.readings[-1].estimate if incident.readings else None
    if measured and BY_CODE[incident.rule].measure == NET_LOSS.measure:
        return measured.through(lambda net: net * size), "at the save rate that the holdout shows, not the assumed one"
    precision, source = check.expected_precision, f"an estimate from the scores of {check.batch_date}"
    if diagnosis.pool:
        pool = Pool(diagnosis.pool)
        precision, source = pool.precision, f"measured on {counted(len(pool.cards), 'batch')}"
        if pool.after_contact:
            source += ", after contact"
    gain = precision.through(lambda share: incident.economics.gain(size, size * share))
    return gain, f"at precision {number(precision.value)}, {source}"


def _timeline(incident: Incident, resume: Resume | None, history: History) -> tuple[Event, ...]:
    """The warnings that came before it, then what was checked and decided while it was open."""

    def while_open(at: datetime) -> bool:
        return incident.at <= at and (resume is None or at <= resume.at)

    def belongs(entry: Entry) -> bool:
        if isinstance(entry, Incident):
            return entry.id == incident.id
        if isinstance(entry, Resume | Override):
            return entry.incident == incident.id
        if isinstance(entry, AlertChange) and incident.at - _LATELY <= entry.at < incident.at:
            return incident.fault in ("performance", "labels")  # these faults build up over weeks
        return isinstance(entry, AlertChange | Approval | PolicyChange | Recovery) and while_open(entry.at)

    events = audit_log(
        History(
            checks=tuple(check for check in history.live_checks if while_open(check.at)),
            releases=tuple(release for release in history.releases if while_open(release.at)),
            journal=tuple(entry for entry in history.journal if belongs(entry)),
        )
    )
    if len(events) > _EVENTS:
        events = [*events[: _EVENTS // 2], *events[-_EVENTS // 2 :]]
    return tuple(events)
