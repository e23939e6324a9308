from math import log, sqrt

import numpy as np
import pandas as pd
import pytest

from evalcore.rules.batch import customer_keys
from evalcore.rules.contact.holdout import draw
from evalcore.rules.effect.responders import BANDS, bands
from evalcore.rules.schedule import DAY
from tests.support.bench import Bench, Crowd
from tests.support.desk import sunday
from tests.support.effects import effect_on, yearly_looks


def listed_whole(frame, cuts=None, **features):
    """A bench that has released all of `frame` as one list, with half held out. Its columns are the slices."""
    slices = [name for names in features.values() for name in names]
    bench = Bench().set(contact={"cap": len(frame), "threshold": 0, "holdout_share": 0.5}, features=features)
    return bench.set(scorecard={"slices": slices, "cuts": cuts or {}}, economics={"cost": 1})


def mature(bench, customers):
    assert bench.open, bench.checked(0).findings
    bench.events = [(customer, str(sunday(0) + DAY * (n % 30))) for n, customer in enumerate(customers)]
    bench.evaluate(5)
    return effect_on(bench)


def test_in_a_world_where_one_plan_responds_that_plan_is_found():
    crowd = Crowd(customers=12_000, save_rate=0.6, responding_plan="plus")
    crowd.set(contact={"cap": 600, "holdout_share": 0.4}).run_weeks(10)
    result = effect_on(crowd)
    assert [(group.column, group.label) for group in result.groups if group.responds == "more"] == [("plan", "plus")]
    assert [group.label for group in result.groups if group.column == "plan" and group.difference.low > 0] == ["plus"]
    assert result.groups_differ and not result.riskiest_respond_less


def test_it_is_said_when_the_riskiest_are_not_the_ones_who_respond():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"customer_id": [f"c{n}" for n in range(6000)], "score": rng.uniform(0.3, 0.9, 6000)})
    bench = listed_whole(frame)
    bench.check(0, frame)
    saved = frame["customer_id"].isin(bench.handout(0)) & (frame["score"] < 0.7) & (rng.random(6000) < 0.5)
    result = mature(bench, frame["customer_id"][(rng.random(6000) < frame["score"]) & ~saved])
    assert result.riskiest_respond_less
    assert "effect.groups.riskiest" in [part.code for part in result.for_whom.values["parts"]]


@pytest.mark.parametrize(
    "prevented", [lambda _risk, _plan: 0.12, lambda risk, _plan: risk / 2], ids=["equal points", "equal save rates"]
)
def test_with_no_difference_between_groups_weekly_looks_claim_one_in_under_one_year_in_twenty(prevented):
    claims = 0
    for seed in range(20):
        looks = yearly_looks(seed, prevented, newcomers=100)
        claims += any(group.responds != "cannot_tell" for groups in looks for group in groups)
    assert claims <= 1


def test_equal_scores_share_a_band():
    assert bands(np.array([0.9, 0.1, 0.5, 0.2, 0.8, 0.6])).tolist() == [2, 0, 1, 0, 2, 1]
    assert bands(np.full(7, 0.6)).tolist() == [1] * 7


def test_rare_categories_share_a_group_and_small_groups_get_no_figure():
    towns = [f"town {n % 12}" for n in range(2400)] + [f"hamlet {n}" for n in range(20)]
    frame = pd.DataFrame({"customer_id": [f"c{n}" for n in range(len(towns))], "town": towns})
    frame["score"] = np.linspace(0.8, 0.2, len(frame))
    bench = listed_whole(frame, categorical=["town"])
    bench.check(0, frame)
    groups = [group for group in mature(bench, frame["customer_id"][:1200]).groups if group.column == "town"]
    assert len(groups) == 13 and (groups[-1].label, groups[-1].difference.value) == ("(others)", None)
    assert groups[-1].contact_churn.denominator + groups[-1].holdout_churn.denominator == 20


def test_on_hillstrom_the_effects_by_group_equal_an_independent_calculation(shared_data):
    """A visit is the event whose absence is churn. Each customer gets an id that the product puts in their real arm."""
    frame = pd.read_csv(shared_data / "hillstrom.csv.gz").query("segment != 'Mens E-Mail'").reset_index(drop=True)
    frame["held"] = frame["segment"] == "No E-Mail"
    ids = np.array([f"h{n}" for n in range(50_000)])
    held_ids = draw(customer_keys(ids.tolist()), "holdout churnwatch") < 0.5
    for arm in (True, False):
        frame.loc[frame["held"] == arm, "customer_id"] = ids[held_ids == arm][: (frame["held"] == arm).sum()]
    frame["score"] = 0.3 + frame["recency"] / 18
    frame["womens"] = frame["womens"].astype(str)
    bench = listed_whole(
        frame, {"history": [100, 500]}, categorical=["womens", "channel", "zip_code"], numeric=["history"]
    )
    bench.set(labels={"churn_is": "no_event"})
    bench.check(0, frame)
    result = mature(bench, frame["customer_id"][frame["visit"] == 1])

    frame["history"] = pd.cut(
        frame["history"], [0, 100, 500, np.inf], right=False, labels=["under 100", "100 to under 500", "500 and over"]
    )
    frame["score"] = pd.cut((frame["score"].rank() - 0.5) / len(frame), [0, 1 / 3, 2 / 3, 1], labels=BANDS)
    expected = {}
    for column in ("score", "womens", "channel", "zip_code", "history"):
        for label, rows in frame.groupby(column, observed=True):
            visits = rows.groupby("held")["visit"].agg(["sum", "size"])
            rates, steadied = visits["sum"] / visits["size"], (visits["sum"] + 1) / (visits["size"] + 2)
            error = sqrt((steadied * (1 - steadied) / visits["size"]).sum())
            information = len(rows) * (-2 * log(0.05) + log(1 - 2 * log(0.05))) / 1500
            half = error * sqrt(2 * (1 + 1 / information) * log(sqrt(information + 1) / (0.05 / 14)))
            gap = rates[False] - rates[True]
            expected[column, label] = pytest.approx((gap, gap - half, gap + half))
    differences = {(group.column, group.label): group.difference for group in result.groups}
    assert {name: (gap.value, gap.low, gap.high) for name, gap in differences.items()} == expected
    assert [(group.column, group.label) for group in result.groups if group.responds == "more"] == [("womens", "1")]
