"""The charts that show why an incident opened."""

from collections.abc import Iterator

from evalcore.config.schema import Config
from evalcore.reports.charts import batch_charts, trends
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Axis, Chart, boxes, dots, line, series
from evalcore.reports.text.sentences import finding_kinds
from evalcore.reports.text.words import estimated, number
from evalcore.rules.incidents.diagnosis import Diagnosis
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.schedule import WEEK
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.stats.estimate import Estimate

_WEEKS = 26


def evidence(
    incident: Incident, diagnosis: Diagnosis, profiles: Profiles | None, history: History, config: Config
) -> Iterator[Chart | None]:
    """The trigger first, as it stood when the incident opened."""
    then = history.as_of(incident.at).measured({}, {}, None)
    weeks, check = trends.weeks_of(then, config, most=_WEEKS), diagnosis.check
    if check and incident.check_id:  # the failed check, even where another is now that Sunday's of record
        weeks = trends.Weeks(
            (*(each for each in weeks.checks if each.batch_date < check.batch_date), check), (), weeks.incidents
        )
    if incident.fault == "economic" and incident.economics.break_even >= 1:
        yield _costs(incident)
    elif incident.readings and weeks.checks:
        yield _readings(incident, weeks)
    if incident.fault in ("performance", "economic"):
        if diagnosis.pool and weeks.checks and incident.rule != "roc_auc":
            cards = [history.scorecards.get(each.id) for each in weeks.checks]
            known = tuple(card for card in cards if card and card.batch_date <= diagnosis.pool[-1].batch_date)
            yield (
                trends.roc_auc(trends.Weeks(weeks.checks, known, weeks.incidents), history, config) if known else None
            )
        return
    if not weeks.checks or incident.fault == "labels":
        return
    chart_of = {kind.code: kind.chart for kind in finding_kinds()}
    wanted = {chart_of[finding.code] for finding in incident.findings}
    blank = [finding.column for finding in incident.findings if chart_of[finding.code] == "blanks" and finding.column]
    yield from (trends.blanks_in(weeks, column) for column in blank[:2])
    if "continuity" in wanted:
        yield trends.continuity(weeks)
    if incident.rule in ("bad_list", "manual", "restored"):
        yield trends.list_size(weeks)
    elif "rows" in wanted:
        yield trends.rows(weeks)
    yield batch_charts.distribution(check, profiles) if check and profiles else None


def _readings(incident: Incident, weeks: trends.Weeks) -> Chart:
    name, last = BY_CODE[incident.rule].measure or "Reading", incident.readings[-1]
    found = [(each.batch_date.toordinal(), each.estimate or Estimate(), each) for each in incident.readings]
    limits = [(day + shift, each.limit) for day, _, each in found for shift in (-3.5, 3.5)]
    breaches = [(day, estimate.value) for day, estimate, each in found if each.verdict == "breach"]
    figure = estimated(last.estimate or Estimate()).capitalize()
    says = f"{figure} as of {last.batch_date}; the limit is {number(last.limit)}."
    marks = (
        line(limits, "ink", "Limit", "dashed"),
        *series([(day, estimate) for day, estimate, _ in found], name),
        dots(breaches, "bad", "Breach", "crosses"),
    )
    since = incident.readings[0].batch_date - WEEK * 5  # room for the first pool, and the model change before it
    recent = tuple(check for check in weeks.checks if check.batch_date >= since)
    weeks = trends.Weeks(recent, (), tuple(day for day in weeks.incidents if day >= since))
    return weeks.chart(f"The trigger: {name[0].lower()}{name[1:]}", says, Axis(), *marks)


def _costs(incident: Incident) -> Chart:
    economics = incident.economics
    cost, worth = economics.cost, economics.churner_worth
    says = f"A contact costs {number(cost, 'exact')}, and can bring at most {number(worth, 'exact')}."
    bars = boxes([(0, -0.3, cost, 0.3)], "bad", kind="solid"), boxes([(0, 0.7, worth, 1.3)], kind="solid")
    return Chart("The trigger: cost against worth", says, Axis(), Axis(rows=("One contact", "A certain churner")), bars)
