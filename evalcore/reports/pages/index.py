"""The index: the three answers, every batch date, and the trends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import groupby, pairwise
from typing import Literal

from evalcore.reports.charts import trends
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages.effect import effect_over_time
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.verdicts import BASES, is_under_floor
from evalcore.rules.contact.prices import floor_of, precision_floor
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.answers import Answers
from evalcore.rules.records.checks import Check
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident, Resume
from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.declaration import Present

Outcome = Literal["released", "paused", "missed", "awaited", "measured", "broken", "absent"]

_TREND_BATCHES = {"day": 366, "week": 104, "month": 104}
_OPEN_GROUPS = {"day": 3, "week": 9, "month": 2}  # of the strip; the older ones are folded away
_STRIP_BATCHES = 520
_LINKS = 100  # of incidents, and of analyses


@dataclass(frozen=True)
class Cell:
    """One batch date in the index's strip."""

    day: date
    outcome: Outcome
    labels: str = ""  # where its labels stand; empty without a batch
    incident: bool = False  # one opened in its period
    under_floor: bool = False  # by trusted labels

    @property
    def stored(self) -> bool:
        """Whether it has a batch, and so a page."""
        return self.outcome not in ("missed", "awaited", "absent")


@dataclass(frozen=True)
class Group:
    """The strip's cells of one month, or of one year where batches are monthly. The newest is first."""

    title: str
    layout: Literal["row", "calendar", "year"]
    cells: tuple[Cell, ...]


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
    answers: Answers
    checked: bool  # the current batch has a page
    groups: tuple[Group, ...]  # newest first
    earlier_groups: tuple[Group, ...]
    check_charts: tuple[Chart, ...]
    label_charts: tuple[Chart, ...]
    caveats: tuple[str, ...]
    effect: Effect
    effect_chart: Chart | None
    incidents: tuple[tuple[Incident, Resume | None], ...]  # newest first
    analyses: tuple[AnalysisLink, ...]


def index_view(
    present: Present, situation: Situation, *, answers: Answers, analyses: Sequence[AnalysisLink]
) -> IndexView:
    """The index of the programme as it stands."""
    history, config = present.history, present.config
    weeks = trends.weeks_of(history, config.schedule, most=_TREND_BATCHES[config.schedule.every])
    groups = _groups(_strip(present, situation.batch), monthly=config.schedule.every == "month")
    shown = _OPEN_GROUPS[config.schedule.every]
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
        )
        if config.batches.score_is == "probability":
            label_charts += (trends.calibration(weeks, config.acceptance.calibration),)
    return IndexView(
        situation=situation,
        answers=answers,
        checked=situation.batch in history.batches,
        groups=groups[:shown],
        earlier_groups=groups[shown:],
        check_charts=check_charts,
        label_charts=label_charts,
        caveats=_caveats(weeks),
        effect=replace(present.effect, at=situation.at),
        effect_chart=effect_over_time(present.effect),
        incidents=tuple((incident, resumes.get(incident.id)) for incident in incidents),
        analyses=tuple(analyses[:_LINKS]),
    )


def _strip(present: Present, current: date) -> list[Cell]:
    """Every batch date from the first batch to the current one, those of an earlier schedule included."""
    history, schedule = present.history, present.config.schedule
    troubled = {incident.batch_date for incident in history.entries(Incident)}
    permitted_until = {permit.batch_date: schedule.day_of(permit.expires_at) for permit in history.permits}
    known = [current, *history.batches]
    cells, covered_until, newest = [], date.min, max(history.batches, default=current)
    for day in sorted({*schedule.between(min(known), max(known)), *history.batches}):
        outcome, check = _outcome(day, history, present.today), history.batches.get(day)
        if check:
            card = history.scorecards.get(check.id)
            low = card is not None and not card.doubt and is_under_floor(card, floor_of(check, present.config))
            labels = "under the floor" if low else _labels(check, present)
            cells.append(Cell(day, outcome, labels=labels, incident=day in troubled, under_floor=low))
            covered_until = permitted_until.get(day, date.min)
            continue
        within_earlier_period = day < covered_until
        after_imported_history = outcome == "absent" and day > newest
        if day == current or not (within_earlier_period or after_imported_history):
            cells.append(Cell(day, outcome))
    return cells[-_STRIP_BATCHES:]


def _groups(cells: Sequence[Cell], *, monthly: bool) -> tuple[Group, ...]:
    """A month with more cells than it has weeks is laid out as a calendar."""
    groups = []
    for title, members in groupby(reversed(cells), lambda cell: cell.day.strftime("%Y" if monthly else "%B %Y")):
        newest_first = tuple(members)
        if monthly:
            groups.append(Group(title, "year", newest_first))
        else:
            daily = len(newest_first) > 5 or any(new.day - old.day == DAY for new, old in pairwise(newest_first))
            groups.append(Group(title, "calendar" if daily else "row", newest_first))
    return tuple(groups)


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
