"""Who is listed, and who of them is handed out."""

import numpy as np
import pytest

from evalcore.rules.batch import customer_keys
from evalcore.rules.contact.holdout import draw
from tests.support.bench import Bench
from tests.support.desk import customers, worked_example


def test_the_stored_keys_and_draws_never_change():
    keys = customer_keys(["007", "7", "客户"])
    assert keys.tolist() == [13527938733788749698, 10896261204556065545, 9858745971824195969]
    assert draw(keys, "holdout churnwatch").round(6).tolist() == [0.377314, 0.460213, 0.509565]


def test_260_eligible_is_normal_and_the_best_200_are_listed(bench):
    frame = worked_example()
    check = bench.set(contact={"holdout_share": 0}).check(0, frame)
    assert bench.open and (check.eligible, check.list_size) == (260, 200)
    scores = frame.set_index("customer_id")["score"][list(bench.handout(0))]
    assert scores.tolist() == [0.9] * 40 + [0.6] * 60 + [0.3] * 100
    assert check.expected_precision.value == pytest.approx(0.51)
    assert check.expected_gain.value == pytest.approx(3100)


def test_a_list_is_never_filled_for_its_own_sake(bench):
    assert bench.set(contact={"threshold": 0.6}).check(0, worked_example()).list_size == 100


def test_300_tied_scores_give_the_same_200_in_any_row_order():
    frame = customers(0, 1000).assign(score=np.where(np.arange(1000) < 300, 0.7, 0.1))
    lists = []
    for seed in range(2):
        bench = Bench().set(contact={"holdout_share": 0})
        bench.check(0, frame.sample(frac=1, random_state=seed))
        lists.append(bench.handout(0))
    assert lists[0] == lists[1] and len(set(lists[0])) == 200


def test_the_tie_rule_does_not_see_the_labels(bench):
    bench.backfill([worked_example()])
    assert 66 <= bench.card(0).confusion.tp <= 78  # 72.5 expected; churners come first in the file


def test_holdouts_take_places_but_never_reach_the_sender(bench):
    check = bench.check(0, customers(0))
    assert check.list_size == 200 and 22 <= check.holdouts <= 58
    assert len(bench.handout(0)) == 200 - check.holdouts


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_holdout_stays_one_when_the_share_and_salt_change(bench, share):
    bench.set(contact={"cooldown_days": 0, "threshold": 0})
    bench.check(0, customers(0, 200))
    first = set(bench.handout(0))
    bench.set(contact={"holdout_share": share, "salt": "other"}).check(1, customers(1, 200))
    assert set(bench.handout(1)) == first


def test_both_arms_rest_for_28_days(bench):
    sizes = [bench.set(contact={"threshold": 0}).check(week, customers(week, 150)).list_size for week in range(6)]
    assert sizes == [150, 0, 0, 0, 150, 0]


@pytest.mark.parametrize(("listed", "fault"), [(200, None), (201, "list_over_cap")])
def test_a_submitted_list_is_audited_and_never_trimmed(bench, listed, fault):
    check = bench.set(batches={"listed": "listed"}).check(0, worked_example().assign(listed=np.arange(1000) < listed))
    assert check.list_size == listed
    assert [finding.code for finding in check.pauses] == ([fault] if fault else [])
    assert bench.open == (fault is None)


def test_a_submitted_customer_under_the_threshold_pauses(bench):
    check = bench.set(batches={"listed": "listed"}).check(0, worked_example().assign(listed=np.arange(1000) % 990 == 0))
    assert [finding.code for finding in check.pauses] == ["listed_under_threshold"]
