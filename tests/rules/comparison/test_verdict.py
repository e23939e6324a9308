from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pytest

from evalcore.reports.text.sentences import say
from evalcore.rules.comparison.verdict import METRIC_NAMES, conclusion, rival_summary, verdict_of
from evalcore.rules.records.comparisons import METRICS, Limit, Rival, SeedResult
from evalcore.rules.records.facts import fact, verbatim
from evalcore.stats.difference import Difference
from evalcore.store.codec import decode, encode
from tests.support.comparing import facts_in

AHEAD = Difference(0.0123, 0.004, 0.0205)
FOLDS = [SimpleNamespace(test=date(2026, 1, 4))]
WINNER = Rival(
    name="new",
    kind="trained",
    description=fact("model.logistic"),
    folds=(),
    metrics={"roc_auc": None},
    slices=(),
    acceptance=(),
    verdict="better",
    summary=rival_summary("new", AHEAD, metric="roc_auc", seeds=()),
    delta={"roc_auc": AHEAD},
)


@pytest.mark.parametrize(
    ("low", "high", "in_area", "in_brier"),
    [
        (0.1, 0.2, "better", "worse"),
        (-0.2, -0.1, "worse", "better"),
        (0, 0.1, "cannot_tell", "cannot_tell"),
        (None, None, "cannot_tell", "cannot_tell"),
    ],
)
def test_a_verdict_takes_an_interval_that_excludes_zero(low, high, in_area, in_brier):
    delta = Difference(low, low, high)
    assert (verdict_of(delta, "roc_auc"), verdict_of(delta, "brier")) == (in_area, in_brier)


def test_every_metric_has_a_name_of_its_own():
    assert len({say(METRIC_NAMES[metric]) for metric in METRICS}) == len(METRICS)


def test_a_stored_difference_is_told_with_signs_and_shared_decimals_and_zero_with_neither():
    summary = rival_summary("new", Difference(-0.0123, -0.0205, 0.0), metric="roc_auc", seeds=())
    assert "by -0.0123 (95% interval -0.0205 to 0)." in say(decode(type(summary), encode(summary)))


def test_seeds_that_alone_would_give_another_verdict_are_counted():
    seeds = [SeedResult(seed, verdict, {}) for seed, verdict in enumerate(["better", "cannot_tell", "better"])]
    summary = rival_summary("new", AHEAD, metric="roc_auc", seeds=seeds)
    assert facts_in(summary)["rival.seeds_disagree"] == {"seeds": 3, "differing": 1}


def test_a_winners_breaches_and_missing_folds_are_told_with_its_win():
    verdicts = {"precision": "breach", "recall": "ok", "slices": "breach"}
    limits = tuple(Limit(rule, verdict, verbatim("")) for rule, verdict in verdicts.items())
    flawed = replace(WINNER, acceptance=limits, failure=fact("fold.bad_scores"))
    parts = conclusion({"new": flawed}, FOLDS, winner="new", development=False).values["parts"]
    assert [part.code for part in parts] == ["compare.winner", "compare.breaches", "compare.incomplete"]
    assert say(parts[1]) == "It breaches the acceptance limit on precision and slices."
    assert conclusion({"new": WINNER}, FOLDS, winner="new", development=False).code == "compare.winner"
