"""The figures of a matured batch, against answers worked out in other ways."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from evalcore.rules.schedule import DAY
from evalcore.stats.reasons import Reason
from tests.support.bench import Crowd
from tests.support.desk import customers, worked_example

DEAR = {"cost": 20, "save_rate": 0.1}


@pytest.mark.parametrize(
    ("cut", "confusion", "precision", "recall", "gain", "dear_gain"),
    [
        (0.95, (0, 0, 100, 900), None, 0, 0, 0),
        (0.8, (30, 10, 70, 890), 0.75, 0.3, 1100, -200),
        (0.5, (60, 40, 40, 860), 0.6, 0.6, 2000, -800),
        (0.2, (80, 180, 20, 720), 80 / 260, 0.8, 1400, -3600),
    ],
)
def test_the_worked_example(bench, cut, confusion, precision, recall, gain, dear_gain):
    bench.set(contact={"threshold": cut, "cap": 260}).backfill([worked_example()])
    card = bench.card(0)
    figures = card.metrics
    assert astuple(card.confusion) == confusion
    assert (figures.precision.value, figures.recall.value, figures.gain.value) == pytest.approx(
        (precision, recall, gain)
    )
    assert figures.f1.value == pytest.approx(2 * confusion[0] / (2 * confusion[0] + confusion[1] + confusion[2]))
    ranking = (figures.roc_auc.value, figures.average_precision.value, figures.brier.value)
    assert ranking == pytest.approx((0.8456, 0.4865, 0.0698), abs=5e-5)
    assert bench.card(0).economics.break_even == 0.2
    bench.set(economics=DEAR).evaluate(5)
    assert bench.card(0).metrics.gain.value == pytest.approx(dear_gain)
    assert bench.card(0).economics.break_even == 1


def test_no_churner_an_empty_list_and_a_slice_of_two_are_undefined_with_reasons(bench):
    bench.set(features={"categorical": ["plan"]}, scorecard={"slices": ["plan"]}, contact={"threshold": 1})
    bench.backfill([customers(0, 300, plan=["rare"] * 2 + ["basic"] * 298)])
    card = bench.card(0)
    figures = card.metrics
    assert (figures.precision.reason, figures.recall.reason) == (Reason.EMPTY_LIST, Reason.NO_CHURNER)
    assert (figures.roc_auc.reason, figures.f1.value, figures.gain.value) == (Reason.NO_CHURNER_TO_RANK, None, 0)
    assert [(g.label, g.rows, g.observed.value) for g in card.slices] == [("basic", 298, 0), ("rare", 2, None)]


def test_baselines_slices_bins_and_error_samples_agree_with_pandas(bench):
    bench.set(
        features={"numeric": ["drop"]}, scorecard={"slices": ["drop"], "cuts": {"drop": [0.5]}, "baseline": "drop"}
    )
    frame = customers(0, drop=lambda rng, rows: rng.random(rows))
    frame["churned"] = np.random.default_rng(1).random(2000) < frame["score"]
    bench.backfill([frame])
    card, listed = bench.card(0), frame.nlargest(200, "score")
    curves, errors = bench.shelf.curves[card.check_id], bench.shelf.errors[card.check_id]
    rivals = [None, frame["churned"].mean(), frame.nlargest(200, "drop")["churned"].mean()]
    assert [rival.precision.value for rival in card.baselines] == pytest.approx(rivals)
    assert card.metrics.recall_ceiling.value == pytest.approx(200 / frame["churned"].sum())
    halves = frame.groupby(frame["drop"] >= 0.5)[["score", "churned"]].mean().to_numpy()
    assert np.array([(g.predicted, g.observed.value) for g in card.slices]) == pytest.approx(halves)
    assert sum(group.rows for group in curves.reliability) == 2000
    missed = frame[frame["churned"]].nsmallest(10, "score")["customer_id"].tolist()
    false_alarms = listed[~listed["churned"]]["customer_id"].tolist()[:10]
    assert [sample.customer_id for sample in errors] == missed + false_alarms
    assert not {sample.masked().customer_id for sample in errors} & set(missed)


def test_a_baseline_is_held_to_the_same_cooldown(bench):
    bench.set(
        features={"numeric": ["twin"]}, scorecard={"baseline": "twin"}, contact={"holdout_share": 0, "threshold": 0}
    )
    for week in range(2):
        frame = customers(0)
        frame = frame.assign(score=frame["score"] / (1 + week))
        bench.check(week, frame.assign(twin=frame["score"], churned=frame["score"] > 0.33 / 2 if week else False))
    bench.evaluate(6)
    card = bench.card(1)
    assert 0 < card.baselines[2].precision.value == card.metrics.precision.value < 1


def test_holdout_weights_follow_first_releases_up_to_the_windows_end():
    crowd = Crowd(customers=6000, save_rate=0.9)
    frames, weights = [], {}
    for week in range(5):
        frames.append(crowd.frame())
        crowd.check(week, frames[-1])
        contacted = crowd.handout(week)
        resting = frames[-1]["customer_id"].isin(
            [customer for customer, (_, listed_in) in weights.items() if week - listed_in < 4]
        )
        listed = frames[-1][~resting & (frames[-1]["score"] >= 0.25)].nlargest(200, "score")["customer_id"]
        assert set(contacted) <= set(listed)
        weights |= {customer: (0 if customer in contacted else 5, week) for customer in listed}
        crowd.contact()
        crowd.pass_week()
    crowd.evaluate(5)
    first, (card,) = frames[0], crowd.history.scorecards.values()
    cancelled = pd.DataFrame(crowd.events, columns=["customer_id", "cancelled_at"])
    end = pd.Timestamp(card.batch_date + DAY * 30, tz="Asia/Shanghai")
    churned = first["customer_id"].isin(cancelled["customer_id"][cancelled["cancelled_at"].dt.tz_localize("UTC") < end])
    weight = first["customer_id"].map(lambda customer: weights.get(customer, (1,))[0])
    top = first.index.isin(first.nlargest(200, "score").index)
    assert card.metrics.roc_auc.value == pytest.approx(
        metrics.roc_auc_score(churned, first["score"], sample_weight=weight)
    )
    assert card.metrics.precision.value == pytest.approx(metrics.precision_score(churned, top, sample_weight=weight))
    assert card.metrics.recall.value == pytest.approx(metrics.recall_score(churned, top, sample_weight=weight))
    assert card.basis == "holdout" and card.confusion.tp / 200 < 0.25 < card.metrics.precision.low
