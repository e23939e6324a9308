"""Reversed and mis-joined scores, through pauses, pins and changes of version."""

from dataclasses import replace

import pytest

from evalcore.rules.records.journal import Approval
from tests.support.desk import customers, steady


def codes(check):
    return {finding.code for finding in check.findings if finding.action != "note"} - {"late_delivery"}


def test_a_misjoin_that_nobody_mends_never_starts_to_pass(bench):
    bench.backfill(map(steady, range(4)))
    for week in range(4, 16):
        assert "misjoined_scores" in codes(bench.check(week, customers(week + 100))), week
    assert bench.check(16, steady(16)).pauses[0].message.code == "misjoined_scores.unproven"
    bench.pin(16)
    assert bench.check(16, hour=8).pauses == ()


def test_a_mended_misjoin_passes(bench):
    bench.backfill(map(steady, range(4)))
    assert bench.check(4, customers(99)).pauses != ()
    assert bench.check(5, steady(5)).pauses == ()


def test_a_pin_for_another_reason_leaves_the_usual_level_in_force(bench):
    bench.backfill(map(steady, range(5)))
    bench.pin(4)
    assert "misjoined_scores" in codes(bench.check(5, customers(99)))


def test_a_pinned_loss_of_steadiness_is_the_new_normal(bench):
    bench.backfill(map(steady, range(4)))
    assert "misjoined_scores" in codes(bench.check(4, customers(99)))
    bench.pin(4)
    bench.check(4, hour=8)
    assert [codes(bench.check(week, customers(week + 100))) for week in (5, 6)] == [{"unsteady_scores"}, set()]


def test_one_batch_of_another_version_hides_no_misjoin(bench):
    bench.set(batches={"model_version": "model"}).backfill(steady(week).assign(model="v1") for week in range(4))
    assert codes(bench.check(4, steady(4).assign(model="v2"))) == {"unapproved_model"}
    assert "misjoined_scores" in codes(bench.check(5, customers(99, model="v1")))


@pytest.mark.parametrize(("scores", "found"), [(steady(6), set()), (customers(7), {"misjoined_scores"})])
def test_after_a_rollback_the_old_model_is_held_to_its_own_ranking_and_not_the_pinned_one(bench, scores, found):
    bench.set(batches={"model_version": "model"}).backfill(steady(week).assign(model="v1") for week in range(4))
    bench.check(4, steady(4).assign(model="v1"))
    assert "different_ranking" in codes(bench.check(5, customers(99, model="v2")))
    bench.approve(bench.at(5, hour=7), "v2")
    bench.pin(5, "v2")
    assert bench.check(5, hour=8).pauses == ()
    bench.settle(bench.at(5, hour=9), replace(bench.history.latest(Approval), kind="rollback", version="v1"))
    assert codes(bench.check(6, scores.assign(model="v1"))) == found
