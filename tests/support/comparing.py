"""A team with enough matured history to compare models on."""

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.publish.report import render_analysis
from evalcore.reports.pages.names import comparison_page
from evalcore.rules.records.comparisons import Comparison
from evalcore.rules.records.facts import Fact
from evalcore.store.database import open_store

QUICK = '[compare]\nchallengers = ["logistic"]\nfolds = 3\nresamples = 200'
SHADOW = '{ name = "shadow", column = "shadow" }'


def challengers(*entries, more=""):
    return QUICK.replace('"logistic"', ", ".join(entries)) + "\n" + more


def with_history(team, weeks=13, settings=QUICK, change=lambda frame: frame):
    """Delivers and backfills `weeks` Sundays, of which all but the last four mature."""
    team.add(settings)
    first = team.sunday
    for _ in range(weeks):
        last = team.sunday
        team.deliver(change(team.frame()))
        team.pass_week()
    backfill(team.programme, team.at(hour=1), first, last)
    return team


def weak_champion(frame):
    """Scores from one noisy feature, with the simulator's true model as a shadow column."""
    return frame.assign(shadow=frame["score"], score=(0.04 + 0.02 * frame["complaints"]).clip(upper=1))


def compared(team, **options):
    return compare(team.programme, team.at(hour=2), **options).result


def stored(team):
    with open_store(team.config) as store, store.read() as ledger:
        return list(ledger.analyses(Comparison).values())


def page_of(team, now, comparison_id=1):
    """Renders a comparison's page as it would stand at `now`, and none of the slower ones."""
    render_analysis(team.programme, now, comparison_page(comparison_id))
    return (team.folder / "state/reports" / comparison_page(comparison_id)).read_text()


def facts_in(value):
    """The values of each fact in a fact or a tuple of them, however deep, by code."""
    values_by_code = {}
    if isinstance(value, Fact):
        values_by_code = {value.code: value.values} | facts_in(tuple(value.values.values()))
    elif isinstance(value, tuple):
        for item in value:
            values_by_code |= facts_in(item)
    return values_by_code
