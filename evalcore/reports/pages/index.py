"""The index: the state of contact now, every batch date, and the trends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import groupby
from typing import Literal

from evalcore.reports.charts import trends
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages.effect import effect_over_time
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.verdicts import BASES
from evalcore.rules.contact.prices import precision_floor
from evalcore.rules.gate import Handout
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.checks import Check
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Incident, Resume
from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.performance import PRECISION

Outcome = Literal["released", "paused", "missed", "awaited", "measured", "broken", "absent"]

_TREND_BATCHES = 104
_STRIP_BATCHES = 520
_LINKS = 100  # of incidents, and of analyses


@dataclass(frozen=True)
class Cell:
    """One batch date in the index's strip."""

    day: date
    outcome: Outcome
    labels: str = ""  # where its labels stand; empty without a batch
    incident: bool = False  # one opened in its period

    @property
    def stored(self) -> bool:
        """Whether it has a batch, and so a page."""
        return self.outcome not in ("missed", "awaited", "absent")


@dataclass(frozen=True)
class AnalysisLink:
    """A stored analysis, as the index lists it."""

    page: str
    title: str
    at: datetime
    summary: Fact | str


@dataclass(frozen=True)
class IndexView:
    """All that the index shows."""

    situation: Situation
    check: Check | None  # of the current batch
    released: bool
    handed_out: int  # the customers whom the gate gives the sender now
    withheld: int  # those whom a lower cap or a longer cooldown now keeps back
    precision: Alert
    after_contact: bool  # of the batches behind that alert
    months: tuple[tuple[date, tuple[Cell, ...]], ...]  # newest first
    check_charts: tuple[Chart, ...]
    label_charts: tuple[Chart, ...]
    caveats: tuple[str, ...]
    effect: Effect
    effect_chart: Chart | None
    incidents: tuple[tuple[Incident, Resume | None], ...]  # newest first
    analyses: tuple[AnalysisLink, ...]


def index_view(
    present: Present, situation: Situation, *, handout: Handout, analyses: Sequence[AnalysisLink]
) -> IndexView:
    """The index of the programme as it stands. `handout` is the gate's answer now."""
    history, config = present.history, present.config
    weeks = trends.weeks_of(history, config.schedule, most=_TREND_BATCHES)
    pool = present.pool_of(present.trusted)
    months = groupby(reversed(_strip(present, situation.batch)), lambda cell: cell.day.replace(day=1))
    resumes = {resume.incident: resume for resume in history.entries(Resume)}
    incidents = history.entries(Incident)[::-1][:_LINKS]

    check_charts: tuple[Chart, ...] = ()
    if weeks.checks:
        check_charts = trends.list_size(weeks), trends.missingness(weeks), trends.score_drift(weeks)
    label_charts: tuple[Chart, ...] = ()
    if weeks.cards:
        label_charts = (
            trends.precision(weeks, precision_floor(history, config)),
            trends.roc_auc(weeks, history, config.acceptance),
            trends.calibration(weeks, config.acceptance.calibration),
        )
    return IndexView(
        situation=situation,
        check=history.batches.get(situation.batch),
        released=situation.batch in history.released,
        handed_out=len(handout.places),
        withheld=handout.withheld,
        precision=next(alert for alert in situation.alerts if alert.rule == PRECISION.code),
        after_contact=pool.after_contact,
        months=tuple((month, tuple(cells)) for month, cells in months),
        check_charts=check_charts,
        label_charts=label_charts,
        caveats=_caveats(weeks),
        effect=replace(present.effect, at=situation.at),
        effect_chart=effect_over_time(present.effect),
        incidents=tuple((incident, resumes.get(incident.id)) for incident in incidents),
        analyses=tuple(analyses[:_LINKS]),
    )


def _strip(present: Present, current: date) -> list[Cell]:
    """Every batch date from the first batch to the current one."""
    history = present.history
    troubled = {incident.batch_date for incident in history.entries(Incident)}
    known = [current, *history.batches]
    cells = []
    for day in present.config.schedule.between(min(known), max(known))[-_STRIP_BATCHES:]:
        outcome, check = _outcome(day, history, present.today), history.batches.get(day)
        if check:
            cells.append(Cell(day, outcome, labels=_labels(check, present), incident=day in troubled))
        else:
            cells.append(Cell(day, outcome))
    return cells


def _outcome(day: date, history: History, today: date) -> Outcome:
    """What became of a batch date. Only one after the first live check counts as missed."""
    check = history.batches.get(day)
    if check is None:
        if day == today:
            return "awaited"
        return "missed" if day > history.live_from else "absent"
    if day in history.released:
        return "released"
    if check.live:
        return "paused"
    return "measured" if check.clean else "broken"


def _labels(check: Check, present: Present) -> str:
    card = present.history.scorecards.get(check.id)
    if card:
        return "in doubt" if card.doubt else "matured"
    if not check.scoreable:
        return "not scorable"
    due = check.batch_date + DAY * present.config.labels.horizon_days
    tense = "due" if due >= present.today else "were due"
    return f"labels {tense} {due.day}\u00a0{due:%b}"


def _caveats(weeks: trends.Weeks) -> tuple[str, ...]:
    """How contact bears on the figures, for each basis that some scorecard has."""
    caveats = []
    for basis, meaning in BASES.items():
        days = [card.batch_date for card in weeks.cards if card.basis == basis]
        if days:
            span = f"{days[0]} to {days[-1]}" if len(days) > 1 else str(days[0])
            caveats.append(f"{counted(len(days), 'batch')}, {span}: {meaning}")
    return tuple(caveats)
