"""The index: the state of contact now, every Sunday, and the trends."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from typing import Literal

from evalcore.config.schema import Config
from evalcore.reports.charts import trends
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages.analyses import effect_over_time
from evalcore.reports.text.verdicts import BASES
from evalcore.reports.text.words import counted
from evalcore.rules.contact.effect import effect_of
from evalcore.rules.incidents.status import Situation
from evalcore.rules.models.record import trusted_scorecards
from evalcore.rules.records.analyses import Effect
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Incident, Resume
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.pools import Pool

SundayOutcome = Literal["released", "paused", "missed", "awaited", "measured", "broken", "absent"]

_TREND_WEEKS = 104
_STRIP_WEEKS = 520
_LINKS = 100  # of incidents, and of analyses


@dataclass(frozen=True)
class Sunday:
    day: date
    outcome: SundayOutcome
    labels: str  # where its labels stand; empty without a batch
    incident: bool = False  # one opened in its week

    @property
    def stored(self) -> bool:
        return self.outcome not in ("missed", "awaited", "absent")


@dataclass(frozen=True)
class AnalysisLink:
    page: str
    title: str
    at: datetime
    summary: Fact | str


@dataclass(frozen=True)
class IndexView:
    situation: Situation
    check: Check | None  # this week's
    released: bool
    precision: Alert
    after_contact: bool  # of the batches behind that alert
    months: tuple[tuple[date, tuple[Sunday, ...]], ...]  # newest first
    sunday_charts: tuple[Chart, ...]
    label_charts: tuple[Chart, ...]
    caveats: tuple[str, ...]
    effect: Effect
    effect_chart: Chart | None
    incidents: tuple[tuple[Incident, Resume | None], ...]  # newest first
    analyses: tuple[AnalysisLink, ...]


def index_view(
    history: History,
    situation: Situation,
    analyses: tuple[AnalysisLink, ...],
    config: Config,
) -> IndexView:
    weeks, effect = (
        trends.weeks_of(history, config, most=_TREND_WEEKS),
        effect_of(history, situation.at, config.economics, logged=config.contact_log is not None),
    )
    resumes = {resume.incident: resume for resume in history.entries(Resume)}
    months = groupby(reversed(strip(history, situation, config)), lambda each: each.day.replace(day=1))
    return IndexView(
        situation=situation,
        check=history.batches.get(situation.batch),
        released=situation.batch in history.released,
        precision=next(alert for alert in situation.alerts if alert.rule == "precision"),
        after_contact=Pool(
            trusted_scorecards(history, situation.version)[-config.acceptance.pooled_batches :]
        ).after_contact,
        months=tuple((month, tuple(days)) for month, days in months),
        sunday_charts=tuple(
            chart(weeks) for chart in (trends.list_size, trends.missingness, trends.score_drift) if weeks.checks
        ),
        label_charts=_label_charts(weeks, history, config) if weeks.cards else (),
        caveats=_caveats(weeks),
        effect=effect,
        effect_chart=effect_over_time(effect),
        incidents=tuple((each, resumes.get(each.id)) for each in history.entries(Incident)[::-1][:_LINKS]),
        analyses=analyses[:_LINKS],
    )


def strip(history: History, situation: Situation, config: Config) -> list[Sunday]:
    """Every Sunday from the first batch to this week. Only one after the first live check counts as missed."""
    today = config.schedule.day_of(situation.at)
    troubled = {incident.batch_date for incident in history.entries(Incident)}

    def batch_date(day: date) -> Sunday:
        if (check := history.batches.get(day)) is None:
            return Sunday(day, "awaited" if day == today else "missed" if day > history.live_from else "absent", "")
        outcome: SundayOutcome = "paused" if check.live else "measured" if check.clean else "broken"
        labels = _labels(check, history, today, config)
        return Sunday(day, "released" if day in history.released else outcome, labels, day in troubled)

    days = config.schedule.between(min([situation.batch, *history.batches]), max([situation.batch, *history.batches]))
    return [batch_date(day) for day in days[-_STRIP_WEEKS:]]


def _labels(check: Check, history: History, today: date, config: Config) -> str:
    if card := history.scorecards.get(check.id):
        return "in doubt" if card.doubt else "matured"
    if not check.scoreable:
        return "not scorable"
    due = check.batch_date + DAY * config.labels.horizon_days
    return f"labels {'due' if due >= today else 'were due'} {due.day}\u00a0{due:%b}"


def _label_charts(weeks: trends.Weeks, history: History, config: Config) -> tuple[Chart, ...]:
    return (
        trends.precision(weeks, config.precision_floor),
        trends.roc_auc(weeks, history, config),
        trends.calibration(weeks, config.acceptance.calibration),
    )


def _caveats(weeks: trends.Weeks) -> tuple[str, ...]:
    days = {basis: [card.batch_date for card in weeks.cards if card.basis == basis] for basis in BASES}
    return tuple(
        f"{counted(len(found), 'batch')}, {found[0]}{f' to {found[-1]}' if found[1:] else ''}: {BASES[basis]}"
        for basis, found in days.items()
        if found
    )
