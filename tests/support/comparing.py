"""A team with enough matured history to compare models on."""

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.monitor.backfill import backfill
from evalcore.rules.records.comparisons import Comparison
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
