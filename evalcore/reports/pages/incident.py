"""An incident's page: the evidence, the likely cause, what is at stake, and the way back."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from evalcore.config.schema import Config
from evalcore.reports.charts import batch_charts
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Chart
from evalcore.reports.charts.incident_charts import evidence
from evalcore.reports.pages.batch import ColumnRow, by_concern
from evalcore.reports.text.audit_log import Event, audit_log, told
from evalcore.reports.text.verdicts import BASES, Headline
from evalcore.reports.text.words import counted, interval, number
from evalcore.rules.incidents.diagnosis import Cause, Diagnosis, Likelihood
from evalcore.rules.incidents.status import OpenIncident, Situation, resume_command
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Approval, Band, Incident, Override, PolicyChange, Resume
from evalcore.rules.schedule import WEEK
from evalcore.rules.scorecards.pools import Pool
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
_LATELY = timedelta(weeks=16)  # a bad model takes about nine weeks to prove itself so
_COLUMNS, _EVENTS = 5, 60


@dataclass(frozen=True)
class Stake:
    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class IncidentView:
    incident: Incident
    situation: Situation
    opened: OpenIncident | None
    resume: Resume | None
    resume_command: Command
    cause: str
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
    incident: Incident,
    diagnosis: Diagnosis,
    profiles: Profiles | None,
    history: History,
    situation: Situation,
    config: Config,
) -> IncidentView:
    check, pool = diagnosis.check, diagnosis.pool
    resume = next((each for each in history.entries(Resume) if each.incident == incident.id), None)
    by_labels = bool(pool) and incident.fault in ("performance", "economic")
    lately = [each for each in history.journal if incident.at - _LATELY <= each.at <= incident.at]
    changes = [e for e in lately if isinstance(e, Approval | Band) or (isinstance(e, PolicyChange) and e.changes)]
    return IncidentView(
        incident=incident,
        situation=situation,
        opened=next((each for each in situation.incidents if each.incident.id == incident.id), None),
        resume=resume,
        resume_command=resume_command(incident),
        cause=_cause(diagnosis),
        caveats=tuple(text for basis, text in BASES.items() if by_labels and any(c.basis == basis for c in pool)),
        suspects=tuple((_CAUSES[each.cause], _LIKELIHOODS[each.likelihood], each.why) for each in diagnosis.suspects),
        evidence=tuple(filter(None, evidence(incident, diagnosis, profiles, history, config)))[:3],
        batch=check.batch_date if check else None,
        columns=tuple(by_concern(check, profiles)[:_COLUMNS]) if check and profiles else (),
        slices=batch_charts.slices(pool[-1].slices, f"Slices of {pool[-1].batch_date}") if by_labels else None,
        changes=tuple(map(told, changes[-_EVENTS:])),
        lately_weeks=_LATELY // WEEK,
        stakes=tuple(_stakes(incident, resume, diagnosis, history, situation, config)),
        timeline=_timeline(incident, resume, history),
    )


def _cause(diagnosis: Diagnosis) -> str:
    if diagnosis.cause:
        return f"The cause looks like {_CAUSES[diagnosis.cause]}."
    return "The evidence points to no single cause."


def _stakes(
    incident: Incident,
    resume: Resume | None,
    diagnosis: Diagnosis,
    history: History,
    situation: Situation,
    config: Config,
) -> Iterator[Stake]:
    last = config.schedule.current(resume.at) if resume else situation.batch
    during = [
        check for check in history.batches.values() if check.live and incident.batch_date <= check.batch_date <= last
    ]
    held = [check for check in during if check.batch_date not in history.released]
    waiting = sum(check.list_size - check.holdouts for check in held)
    detail = f"on {counted(len(held), 'list')} not released" if held else "no list has been held back"
    if (release := history.released.get(incident.batch_date)) and release.at < incident.at:
        detail += f"; that of {incident.batch_date} was already out, and the sender may have it"
    yield Stake("Contacts held back", f"{waiting:,}", detail)
    clean = [check for check in history.batches.values() if check.clean and check.batch_date <= incident.batch_date]
    if not clean:
        return
    size = clean[-1].list_size
    size -= clean[-1].holdouts if clean[-1].live else round(size * config.contact.holdout_share)
    cost = incident.economics.cost
    yield Stake("A week's spend", number(size * cost, "whole"), f"{counted(size, 'contact')} at {cost:g} each")
    gain, source = _weekly_gain(incident, diagnosis, clean[-1], size)
    if gain.value is not None:
        yield Stake("A week's expected gain", number(gain.value, "whole"), f"{interval(gain, 'whole')}, {source}")


def _weekly_gain(incident: Incident, diagnosis: Diagnosis, check: Check, size: int) -> tuple[Estimate, str]:
    """From the best evidence at hand, with a phrase that names it."""
    if incident.rule == "net_loss" and incident.readings and (net := incident.readings[-1].estimate):
        return net.through(lambda each: each * size), "at the save rate that the holdout shows, not the assumed one"
    precision, source = check.expected_precision, f"an estimate from the scores of {check.batch_date}"
    if diagnosis.pool:
        pool = Pool(diagnosis.pool)
        precision, source = pool.precision, f"measured on {counted(len(pool.cards), 'batch')}"
        source += ", after contact" if pool.after_contact else ""
    gain = precision.through(lambda share: incident.economics.gain(size, size * share))
    return gain, f"at precision {number(precision.value)}, {source}"


def _timeline(incident: Incident, resume: Resume | None, history: History) -> tuple[Event, ...]:
    """The warnings that came before it, then what was checked and decided while it was open."""

    def belongs(entry: object) -> bool:
        if isinstance(entry, Incident | Resume | Override):
            return (entry.id if isinstance(entry, Incident) else entry.incident) == incident.id
        if not isinstance(entry, AlertChange | Approval | PolicyChange) or (resume and entry.at > resume.at):
            return False
        warned = isinstance(entry, AlertChange) and incident.fault == "performance"
        return entry.at >= incident.at - (_LATELY if warned else timedelta())

    events = audit_log(
        History(
            checks=tuple(c for c in history.live_checks if incident.at <= c.at and (not resume or c.at <= resume.at)),
            releases=tuple(r for r in history.releases if incident.at <= r.at and (not resume or r.at <= resume.at)),
            journal=tuple(filter(belongs, history.journal)),
        )
    )
    return tuple(events if len(events) <= _EVENTS else [*events[: _EVENTS // 2], *events[-_EVENTS // 2 :]])
