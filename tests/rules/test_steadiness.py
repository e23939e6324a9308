"""Reversed and mis-joined scores, through pauses, pins, prunes and changes of version."""

import numpy as np

from evalcore.jobs.admin.prune import prune
from evalcore.jobs.contact.decisions import approve
from tests.support.desk import customers, sunday


def codes(result):
    return {each.code for each in result.check.findings if each.action != "note"} - {"late_delivery"}


def steady(week, rows=2000):
    """Scores whose ranking fades by 0.6 a week."""
    risk = np.zeros(rows)
    for each in range(week + 4):
        risk = 0.6 * risk + 0.8 * np.random.default_rng(each).normal(size=rows)
    return customers(week, rows).assign(score=1 / (1 + np.exp(2 - risk)))


def test_a_misjoin_that_nobody_mends_never_starts_to_pass(desk):
    desk.backfill(map(steady, range(4)))
    for week in range(4, 16):
        assert "misjoined_scores" in codes(desk.check(week, customers(week + 100))), week
    assert "--reference" in desk.check(16, steady(16)).check.pauses[0].message
    approve(desk.programme, desk.at(16, hour=7), "unversioned", by="ana", reference=[sunday(16)])
    assert desk.check(16, hour=8).check.pauses == ()


def test_a_mended_misjoin_passes(desk):
    desk.backfill(map(steady, range(4)))
    assert [bool(desk.check(week, frame).check.pauses) for week, frame in [(4, customers(99)), (5, steady(5))]] == [
        True,
        False,
    ]


def test_a_pin_for_another_reason_leaves_the_usual_level_in_force(desk):
    desk.backfill(map(steady, range(5)))
    approve(desk.programme, desk.at(4), "unversioned", by="ana", reference=[sunday(4)])
    assert "misjoined_scores" in codes(desk.check(5, customers(99)))


def test_a_pinned_loss_of_steadiness_is_the_new_normal(desk):
    desk.backfill(map(steady, range(4)))
    assert "misjoined_scores" in codes(desk.check(4, customers(99)))
    approve(desk.programme, desk.at(4, hour=7), "unversioned", by="ana", reference=[sunday(4)])
    desk.check(4, hour=8)
    assert [codes(desk.check(week, customers(week + 100))) for week in (5, 6)] == [{"unsteady_scores"}, set()]


def test_a_misjoin_does_not_pass_once_the_last_sound_batch_is_pruned(desk):
    desk.backfill(map(steady, range(4)))
    desk.check(4, customers(99))
    prune(desk.programme, desk.at(12), by="ana", days=42, unscored=True)
    assert desk.check(12, customers(98)).check.has("previous_batch_lost")


def test_one_batch_of_another_version_hides_no_misjoin(desk):
    desk.set(batches={"model_version": "model"}).backfill(steady(week).assign(model="v1") for week in range(4))
    assert codes(desk.check(4, steady(4).assign(model="v2"))) == {"unapproved_model"}
    assert "misjoined_scores" in codes(desk.check(5, customers(99, model="v1")))
