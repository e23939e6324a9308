"""The charts that show why an incident opened. Its trigger's and its findings' declarations choose them."""

from dataclasses import replace

from evalcore.config.economics import Economics
from evalcore.reports.charts import batch_charts, trends
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Axis, Chart, boxes, dots, line, series
from evalcore.reports.text.sentences import finding_kinds
from evalcore.reports.text.words import estimated, number
from evalcore.rules.incidents.diagnosis import Diagnosis
from evalcore.rules.records.journal import Incident
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.rules.triggers.declaration import Present
from evalcore.stats.estimate import Estimate

_BATCHES = 26
_CHARTS = 3
_BLANK_COLUMNS = 2
_LEAD_IN = 5  # batches before the first reading: room for its pool, and for the model change before that


def evidence(incident: Incident, present: Present, diagnosis: Diagnosis, profiles: Profiles | None) -> list[Chart]:
    """Up to three charts of the programme as it stood when the incident opened, the trigger's own first."""
    schedule = present.config.schedule
    weeks = _weeks_before(incident, present, diagnosis)
    charts: list[Chart | None] = []
    if incident.fault == "economic" and incident.economics.break_even >= 1:
        charts.append(_costs(incident.economics))
    elif incident.readings and weeks.checks:
        charts.append(_readings(incident, weeks, schedule))

    if weeks.checks:
        if incident.fault in ("performance", "economic"):
            charts.append(_ranking(weeks, present, diagnosis))
        elif incident.fault in ("data", "version", "manual"):
            charts += _of_batch(incident, weeks)
            if diagnosis.check and profiles:
                charts.append(batch_charts.distribution(diagnosis.check, profiles))
        elif incident.fault == "restore":
            charts.append(trends.list_size(weeks))
    return [chart for chart in charts if chart][:_CHARTS]


def _weeks_before(incident: Incident, present: Present, diagnosis: Diagnosis) -> trends.Weeks:
    """The batches up to the incident. A failed check is the last of them, even if another has since replaced it."""
    then = present.history.as_of(incident.at).measured({}, {}, None)
    weeks, failed = trends.weeks_of(then, present.config.schedule, most=_BATCHES), diagnosis.check
    if failed and incident.check_id:
        earlier = [check for check in weeks.checks if check.batch_date < failed.batch_date]
        return replace(weeks, checks=(*earlier, failed))
    return weeks


def _of_batch(incident: Incident, weeks: trends.Weeks) -> list[Chart | None]:
    """The trends that the findings' kinds ask for, and the list's size if the batch itself is sound."""
    chart_of = {kind.code: kind.chart for kind in finding_kinds()}
    wanted = [(chart_of.get(finding.code), finding.column) for finding in incident.findings]
    kinds = {kind for kind, _ in wanted}
    blank_columns = [column for kind, column in wanted if kind == "blanks" and column]

    charts: list[Chart | None] = [trends.blanks_in(weeks, column) for column in blank_columns[:_BLANK_COLUMNS]]
    if "continuity" in kinds:
        charts.append(trends.continuity(weeks))
    if "rows" in kinds:
        charts += [trends.rows(weeks), trends.carried_over(weeks)]
    if incident.fault != "version" and not any(finding.breaks_batch for finding in incident.findings):
        charts.append(trends.list_size(weeks))
    return charts


def _ranking(weeks: trends.Weeks, present: Present, diagnosis: Diagnosis) -> Chart | None:
    """Each batch's ROC-AUC, as far as labels had come."""
    if not diagnosis.pool:
        return None
    cards = [present.history.scorecards.get(check.id) for check in weeks.checks]
    known = tuple(card for card in cards if card and card.batch_date <= diagnosis.pool[-1].batch_date)
    if not known:
        return None
    return trends.roc_auc(replace(weeks, cards=known), present.history, present.config.acceptance)


def _readings(incident: Incident, weeks: trends.Weeks, schedule: Schedule) -> Chart:
    """The trigger's readings against its limit."""
    measure = BY_CODE[incident.rule].measure or "Reading"
    estimates: list[tuple[float, Estimate]] = []
    limits: list[tuple[float, float | None]] = []
    breaches: list[tuple[float, float | None]] = []
    for reading in incident.readings:
        day, estimate = reading.batch_date.toordinal(), reading.estimate or Estimate()
        estimates.append((day, estimate))
        limits += [(edge, reading.limit) for edge in weeks.span(reading.batch_date)]
        if reading.verdict == "breach":
            breaches.append((day, estimate.value))
    marks = (
        line(limits, "ink", "Limit", "dashed"),
        *series(estimates, measure),
        dots(breaches, "bad", "Breach", "crosses"),
    )
    last = incident.readings[-1]
    figure = estimated(last.estimate or Estimate()).capitalize()
    says = f"{figure} as of {last.batch_date}; the limit is {number(last.limit)}."
    since = schedule.after(incident.readings[0].batch_date, -_LEAD_IN)
    recent = replace(
        weeks,
        checks=tuple(check for check in weeks.checks if check.batch_date >= since),
        incidents=tuple(day for day in weeks.incidents if day >= since),
    )
    return recent.chart(f"The trigger: {measure[0].lower()}{measure[1:]}", says, Axis(), *marks)


def _costs(economics: Economics) -> Chart:
    cost, worth = economics.cost, economics.churner_worth
    says = f"A contact costs {number(cost, 'exact')}, and can bring at most {number(worth, 'exact')}."
    bars = boxes([(0, -0.3, cost, 0.3)], "bad", kind="solid"), boxes([(0, 0.7, worth, 1.3)], kind="solid")
    rows = Axis(rows=("One contact", "A certain churner"))
    return Chart("The trigger: cost against worth", says, x=Axis(), y=rows, marks=bars)
