import numpy as np
import pytest

from evalcore.rules.batch import customer_keys
from evalcore.rules.contact.holdout import draw
from tests.support.desk import Desk, customers, worked_example


def test_the_stored_keys_and_draws_never_change():
    keys = customer_keys(["007", "7", "客户"])
    assert keys.tolist() == [13527938733788749698, 10896261204556065545, 9858745971824195969]
    assert draw(keys, "holdout churnwatch").round(6).tolist() == [0.377314, 0.460213, 0.509565]


def test_260_eligible_is_normal_and_the_best_200_are_listed(desk):
    frame = worked_example()
    found = desk.set(contact={"holdout_share": 0}).check(0, frame)
    assert found.open and (found.check.eligible, found.check.list_size) == (260, 200)
    scores = frame.set_index("customer_id")["score"][list(desk.gate(0).customers)]
    assert scores.tolist() == [0.9] * 40 + [0.6] * 60 + [0.3] * 100
    assert found.check.expected_precision.value == pytest.approx(0.51)
    assert found.check.expected_gain.value == pytest.approx(3100)


def test_a_list_is_never_filled_for_its_own_sake(desk):
    assert desk.set(contact={"threshold": 0.6}).check(0, worked_example()).check.list_size == 100


def test_300_tied_scores_give_the_same_200_in_any_row_order(tmp_path_factory, no_pages):
    frame = customers(0, 1000).assign(score=np.where(np.arange(1000) < 300, 0.7, 0.1))
    lists = []
    for seed in range(2):
        desk = Desk(tmp_path_factory.mktemp("order")).set(contact={"holdout_share": 0})
        desk.check(0, frame.sample(frac=1, random_state=seed))
        lists.append(desk.gate(0).customers)
    assert lists[0] == lists[1] and len(set(lists[0])) == 200


def test_the_tie_rule_does_not_see_the_labels(desk):
    desk.backfill([worked_example()])
    assert 66 <= desk.show(0).scorecard.confusion.tp <= 78  # 72.5 expected; churners come first in the file


def test_holdouts_take_places_but_never_reach_the_sender(desk):
    found = desk.check(0, customers(0)).check
    assert found.list_size == 200 and 22 <= found.holdouts <= 58
    assert len(desk.gate(0).customers) == 200 - found.holdouts


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_holdout_stays_one_when_the_share_and_salt_change(desk, share):
    desk.set(contact={"cooldown_days": 0, "threshold": 0})
    desk.check(0, customers(0, 200))
    first = set(desk.gate(0).customers)
    desk.set(contact={"holdout_share": share, "salt": "other"}).check(1, customers(1, 200))
    assert set(desk.gate(1).customers) == first


def test_both_arms_rest_for_28_days(desk):
    sizes = [desk.set(contact={"threshold": 0}).check(week, customers(week, 150)).check.list_size for week in range(6)]
    assert sizes == [150, 0, 0, 0, 150, 0]


@pytest.mark.parametrize(("listed", "fault"), [(200, None), (201, "list_over_cap")])
def test_a_submitted_list_is_audited_and_never_trimmed(desk, listed, fault):
    result = desk.set(batches={"listed": "listed"}).check(0, worked_example().assign(listed=np.arange(1000) < listed))
    assert result.check.list_size == listed
    assert [each.code for each in result.check.pauses] == ([fault] if fault else [])
    assert desk.gate(0).open == (fault is None)


def test_a_submitted_customer_under_the_threshold_pauses(desk):
    result = desk.set(batches={"listed": "listed"}).check(0, worked_example().assign(listed=np.arange(1000) % 990 == 0))
    assert [each.code for each in result.check.pauses] == ["listed_under_threshold"]
