import pandas as pd
import pytest

from evalcore.errors import Refused
from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.export_model import export_model
from evalcore.jobs.monitor.backfill import backfill
from evalcore.reports.text.sentences import say
from evalcore.rules.comparison.promotion import outlook
from tests.support.comparing import SHADOW, challengers, facts_in, page_of, stored, weak_champion

WITHOUT = '{ name = "without", model = "logistic", drop = ["refund_amount"] }'
OWN_COLUMNS = '{ name = "own", model = "tests.support.estimators:own_columns" }'


def with_hindsight(team, settings):
    """Backfills batches that were rebuilt afterwards: every other churner has a refund, and a shadow score of 1."""
    team.add(settings)
    team.edit("numeric = [", 'numeric = ["refund_amount", ')
    first, last = team.deliver_past(12)
    events = pd.read_csv(team.folder / "data/cancellations.csv", names=["id", "at"], skiprows=1)
    for day in team.config.schedule.between(first, last):
        path = team.folder / f"data/scores_{day}.csv"
        frame = weak_champion(pd.read_csv(path))
        gone = events.id[pd.to_datetime(events["at"], utc=True) < team.config.schedule.window(day, 30)[1]]
        refunded = frame.customer_id.isin(gone) & (frame.customer_id.str[-1].astype(int) % 2 == 0)
        frame = frame.assign(refund_amount=refunded * frame.monthly_fee, shadow=frame.shadow.where(~refunded, 1))
        frame.to_csv(path, index=False)
    backfill(team.programme, team.at(hour=1), first, last)
    return compare(team.programme, team.at())


def test_a_leak_costs_only_the_challengers_that_use_it_their_verdict_and_their_export(team):
    found = with_hindsight(team, challengers('"boosting"', SHADOW, WITHOUT, OWN_COLUMNS))
    result = found.result
    leaks = {name: [leak.column for leak in rival.leaks] for name, rival in result.challengers.items()}
    assert leaks == {"boosting": ["refund_amount"], "shadow": ["shadow"], "without": [], "own": []}
    leaking = result.challengers["boosting"]
    assert {leaking.verdict, leaking.seeds[0].verdict, result.challengers["shadow"].verdict} == {"withheld"}
    assert facts_in(leaking.summary)["leak.mend_features"] == {"columns": ("refund_amount",)}
    assert (result.winner, stored(team)) == ("without", [result])
    with pytest.raises(Refused, match=r"'refund_amount'.*`drop`"):
        export_model(team.programme, team.at(), found, team.folder / "model.skops", "boosting")
    assert not (team.folder / "model.skops").exists()


def test_with_only_a_leak_there_is_no_winner_until_a_person_vouches_for_the_feature(team):
    found = with_hindsight(team, challengers('"logistic"'))
    assert found.result.winner is None and outlook(found.id, found.result, team.history()) == (None, ())
    assert "refund_amount" in say(found.result.summary)
    page = page_of(team, team.at())
    assert "Too good to be true: refund_amount" in page and "is better" not in page and "approve" not in page
    with pytest.raises(Refused, match="refund_amount"):
        export_model(team.programme, team.at(), found, team.folder / "model.skops")
    team.add('known_in_advance = ["refund_amount"]')
    assert compare(team.programme, team.at()).result.winner == "logistic"
