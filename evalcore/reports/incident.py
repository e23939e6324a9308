"""An incident's page: the evidence, the likely cause, what is at stake, and the way back."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from evalcore.config import Config
from evalcore.reports import batch_charts, trends
from evalcore.reports.batch import ColumnRow, by_concern
from evalcore.reports.batch_charts import Profiles
from evalcore.reports.chart import Axis, Chart, boxes, dots, line, series
from evalcore.reports.verdicts import BASES, Headline
from evalcore.reports.words import counted, estimated, interval, number
from evalcore.rules.advice import next_command
from evalcore.rules.diagnosis import Cause, Diagnosis, Likelihood
from evalcore.rules.performance import Pool
from evalcore.rules.records.checks import Check
from evalcore.rules.records.journal import AlertChange, Approval, Band, Incident, Override, PolicyChange, Resume
from evalcore.rules.records.programme import Programme
from evalcore.rules.situation import OpenIncident, Situation
from evalcore.rules.trail import Event, told, trail
from evalcore.rules.windows import WEEK, latest_sunday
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
_MEASURES = {
    "precision": "Pooled precision",
    "economics": "Pooled precision",
    "baseline": "Pooled precision",
    "recall": "Pooled recall",
    "roc_auc": "Pooled ROC-AUC",
    "net_loss": "Net gain of one contact",
}
_LATELY = timedelta(weeks=16)  # a bad model takes about nine weeks to prove itself so
_WEEKS, _COLUMNS, _EVENTS = 26, 5, 60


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
    resume_command: str
    cause: str
    caveats: tuple[str, ...]
    suspects: tuple[tuple[str, Headline, str], ...]  # name, likelihood, why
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
    programme: Programme,
    situation: Situation,
    config: Config,
) -> IncidentView:
    check, pool = diagnosis.check, diagnosis.pool
    resume = next((each for each in programme.entries(Resume) if each.incident == incident.id), None)
    by_labels = bool(pool) and incident.fault in ("performance", "economic")
    lately = [each for each in programme.journal if incident.at - _LATELY <= each.at <= incident.at]
    changes = [e for e in lately if isinstance(e, Approval | Band) or (isinstance(e, PolicyChange) and e.changes)]
    return IncidentView(
        incident=incident,
        situation=situation,
        opened=next((each for each in situation.incidents if each.incident.id == incident.id), None),
        resume=resume,
        resume_command=next_command(incident, evidence_met=True, can_roll_back=False),
        cause=_cause(diagnosis),
        caveats=tuple(text for basis, text in BASES.items() if by_labels and any(c.basis == basis for c in pool)),
        suspects=tuple((_CAUSES[each.cause], _LIKELIHOODS[each.likelihood], each.why) for each in diagnosis.suspects),
        evidence=tuple(filter(None, _evidence(incident, diagnosis, profiles, programme, config)))[:3],
        batch=check.sunday if check else None,
        columns=tuple(by_concern(check, profiles)[:_COLUMNS]) if check and profiles else (),
        slices=batch_charts.slices(pool[-1].slices, f"Slices of {pool[-1].sunday}") if by_labels else None,
        changes=tuple(map(told, changes[-_EVENTS:])),
        lately_weeks=_LATELY // WEEK,
        stakes=tuple(_stakes(incident, resume, diagnosis, programme, situation, config)),
        timeline=_timeline(incident, resume, programme),
    )


def _cause(diagnosis: Diagnosis) -> str:
    if diagnosis.cause:
        return f"The cause looks like {_CAUSES[diagnosis.cause]}."
    return "The evidence points to no single cause."


def _evidence(
    incident: Incident, diagnosis: Diagnosis, profiles: Profiles | None, programme: Programme, config: Config
) -> Iterator[Chart | None]:
    """The trigger first, as it stood when the incident opened."""
    then = programme.as_of(incident.at)
    weeks, check = trends.weeks_of(then, config, most=_WEEKS), diagnosis.check
    if check and incident.check_id:  # the failed check, even where another is now that Sunday's of record
        weeks = trends.Weeks(
            (*(each for each in weeks.checks if each.sunday < check.sunday), check), (), weeks.incidents
        )
    if incident.fault == "economic" and incident.economics.break_even >= 1:
        yield _costs(incident)
    elif incident.readings and weeks.checks:
        yield _readings(incident, weeks)
    if incident.fault in ("performance", "economic"):
        if diagnosis.pool and weeks.checks and incident.rule != "roc_auc":
            cards = [programme.scorecards.get(each.id) for each in weeks.checks]
            known = tuple(card for card in cards if card and card.sunday <= diagnosis.pool[-1].sunday)
            yield (
                trends.roc_auc(trends.Weeks(weeks.checks, known, weeks.incidents), programme, config) if known else None
            )
        return
    if not weeks.checks:
        return
    codes = {finding.code for finding in incident.findings}
    blank = [each.column for each in incident.findings if each.code == "missing_values" and each.column]
    yield from (trends.blanks_in(weeks, column) for column in blank[:2])
    if codes & {"reversed_scores", "misjoined_scores", "copied_batch"}:
        yield trends.continuity(weeks)
    if incident.rule in ("bad_list", "manual"):
        yield trends.list_size(weeks)
    elif codes & {"row_count", "empty_batch", "duplicate_ids", "blank_ids"}:
        yield trends.rows(weeks)
    yield batch_charts.distribution(check, profiles) if check and profiles else None


def _readings(incident: Incident, weeks: trends.Weeks) -> Chart:
    name, last = _MEASURES[incident.rule], incident.readings[-1]
    found = [(each.sunday.toordinal(), each.estimate or Estimate(), each) for each in incident.readings]
    limits = [(day + shift, each.limit) for day, _, each in found for shift in (-3.5, 3.5)]
    breaches = [(day, estimate.value) for day, estimate, each in found if each.verdict == "breach"]
    says = (
        f"{estimated(last.estimate or Estimate()).capitalize()} as of {last.sunday}; the limit is {number(last.limit)}."
    )
    marks = (
        line(limits, "ink", "Limit", "dashed"),
        *series([(day, estimate) for day, estimate, _ in found], name),
        dots(breaches, "bad", "Breach", "crosses"),
    )
    since = incident.readings[0].sunday - WEEK * 5  # room for the first pool, and the model change before it
    recent = tuple(check for check in weeks.checks if check.sunday >= since)
    weeks = trends.Weeks(recent, (), tuple(day for day in weeks.incidents if day >= since))
    return weeks.chart(f"The trigger: {name[0].lower()}{name[1:]}", says, Axis(), *marks)


def _costs(incident: Incident) -> Chart:
    economics = incident.economics
    cost, worth = economics.cost, economics.save_rate * economics.value
    says = f"A contact costs {number(cost, 'exact')}, and can bring at most {number(worth, 'exact')}."
    bars = boxes([(0, -0.3, cost, 0.3)], "bad", kind="solid"), boxes([(0, 0.7, worth, 1.3)], kind="solid")
    return Chart("The trigger: cost against worth", says, Axis(), Axis(rows=("One contact", "A certain churner")), bars)


def _stakes(
    incident: Incident,
    resume: Resume | None,
    diagnosis: Diagnosis,
    programme: Programme,
    situation: Situation,
    config: Config,
) -> Iterator[Stake]:
    last = latest_sunday(resume.at, config.zone) if resume else situation.batch
    during = [check for check in programme.batches.values() if check.live and incident.sunday <= check.sunday <= last]
    held = [check for check in during if check.sunday not in programme.released]
    waiting = sum(check.list_size - check.holdouts for check in held)
    detail = f"on {counted(len(held), 'list')} not released" if held else "no list has been held back"
    if (release := programme.released.get(incident.sunday)) and release.at < incident.at:
        detail += f"; that of {incident.sunday} was already out, and the sender may have it"
    yield Stake("Contacts held back", f"{waiting:,}", detail)
    clean = [check for check in programme.batches.values() if check.clean and check.sunday <= incident.sunday]
    if not clean:
        return
    size = clean[-1].list_size - clean[-1].holdouts
    cost = incident.economics.cost
    yield Stake("A week's spend", number(size * cost, "whole"), f"{counted(size, 'contact')} at {cost:g} each")
    gain, source = _weekly_gain(incident, diagnosis, clean[-1], size)
    if gain.value is not None:
        yield Stake("A week's expected gain", number(gain.value, "whole"), f"{interval(gain, 'whole')}, {source}")


def _weekly_gain(incident: Incident, diagnosis: Diagnosis, check: Check, size: int) -> tuple[Estimate, str]:
    """From the best evidence at hand, with a phrase that names it."""
    if incident.rule == "net_loss" and incident.readings and (net := incident.readings[-1].estimate):
        return net.through(lambda each: each * size), "at the save rate that the holdout shows, not the assumed one"
    precision, source = check.expected_precision, f"an estimate from the scores of {check.sunday}"
    if diagnosis.pool:
        pool = Pool(diagnosis.pool)
        precision, source = pool.precision, f"measured on {counted(len(pool.cards), 'batch')}"
        source += ", after contact" if pool.after_contact else ""
    gain = precision.through(lambda share: incident.economics.gain(size, size * share))
    return gain, f"at precision {number(precision.value)}, {source}"


def _timeline(incident: Incident, resume: Resume | None, programme: Programme) -> tuple[Event, ...]:
    """The warnings that came before it, then what was checked and decided while it was open."""

    def belongs(entry: object) -> bool:
        if isinstance(entry, Incident | Resume | Override):
            return (entry.id if isinstance(entry, Incident) else entry.incident) == incident.id
        if not isinstance(entry, AlertChange | Approval | PolicyChange) or (resume and entry.at > resume.at):
            return False
        warned = isinstance(entry, AlertChange) and incident.fault == "performance"
        return entry.at >= incident.at - (_LATELY if warned else timedelta())

    events = trail(
        Programme(
            checks=tuple(c for c in programme.live_checks if incident.at <= c.at and (not resume or c.at <= resume.at)),
            releases=tuple(r for r in programme.releases if incident.at <= r.at and (not resume or r.at <= resume.at)),
            journal=tuple(filter(belongs, programme.journal)),
        )
    )
    return tuple(events if len(events) <= _EVENTS else [*events[: _EVENTS // 2], *events[-_EVENTS // 2 :]])
