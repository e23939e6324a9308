"""What the ledger keeps so that a command need not read every list."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from evalcore.rules.contact.holdout import assignments
from evalcore.rules.records.checks import Listing, Permit, Release
from evalcore.rules.records.journal import LostContacts, Recovery
from evalcore.rules.scorecards.list_outcomes import ListedRows, packed, unpacked
from evalcore.store.engines import DamagedLedger
from tests.support.desk import steady, sunday, weekly


def release_copies(desk, lists):
    """Releases copies of the first check in the weeks after it, each with a given instant and list."""
    with desk.programme as programme, programme.store.write() as ledger:
        (check,), profile = ledger.checks().checks, ledger.profiles([1])[1]
        for week, (at, listing) in enumerate(lists, 1):
            copy = ledger.add_check(replace(check, batch_date=sunday(week)), profile, listing, ())
            ledger.add_grant(Permit(copy.id, copy.batch_date, at, desk.at(week + 1, hour=0)))
            ledger.add_grant(Release(copy.id, copy.batch_date, at))


def test_the_newcomers_give_each_customer_the_arm_of_their_earliest_list_whatever_the_order_of_recording(
    desk, no_pages
):
    desk.check(0, steady(0, 400))
    rng, lists = np.random.default_rng(0), []
    for week in (1, 2, 6, 3, 3, 5, 4):  # the clock is set back, and stands still
        keys = 2**64 - 1 - rng.choice(100, 40, replace=False).astype(np.uint64)
        lists.append((desk.at(week), Listing(tuple(keys.tolist()), tuple((rng.random(40) < 0.5).tolist()))))
    release_copies(desk, lists)
    lost = LostContacts(desk.at(1) + timedelta(hours=1), sunday(1), tuple(2**64 - 1 - n for n in range(20)))
    with desk.programme as programme, programme.store.read() as ledger:
        history, newcomers = ledger.checks(), ledger.newcomers()
        first_list = ledger.listing(1)
    history = history.noting(Recovery(desk.at(7), by="ana", contacts=(lost,)))

    expected = {}
    everything = [(desk.at(0), first_list), *lists, (lost.at, Listing(lost.keys, (False,) * 20))]
    for at, listing in sorted(everything, key=lambda pair: pair[0]):
        for key, held in zip(listing.keys, listing.holdout, strict=True):
            expected.setdefault(key, (at, held))
    arms = assignments(history, newcomers)
    everybody = arms.everybody()
    first_times = [arms.handovers[number].at for number in everybody.numbers]
    assert list(zip(first_times, everybody.held.tolist(), strict=True)) == [expected[key] for key in sorted(expected)]
    weights = [1 if at >= desk.at(3) else 5 * held for _, (at, held) in sorted(expected.items())]
    assert arms.weights_of(np.array(sorted(expected), np.uint64), desk.at(3)).tolist() == weights
    cohort, _ = arms.first_listed_by(3)
    assert cohort.tolist() == sorted(key for key, (at, _) in expected.items() if at == desk.at(2))


def test_a_customer_who_is_listed_again_is_stored_once(desk, no_pages):
    desk.check(0, steady(0, 400))
    release_copies(desk, [(desk.at(1), Listing((1, 2), (True, False))), (desk.at(2), Listing((2, 3, 1), (True,) * 3))])
    with desk.programme as programme, programme.store.read() as ledger:
        assert [len(ledger.newcomers()[check_id]) for check_id in (2, 3)] == [2, 1]


def test_a_list_is_found_by_a_whole_key_and_not_by_a_part_of_one(desk, no_pages):
    desk.check(0, steady(0, 400))
    listing = Listing((2**64 - 1, 1234), (True, False))
    release_copies(desk, [(desk.at(1), listing)])
    with desk.programme as programme, programme.store.read() as ledger:
        found = [ledger.listing_with(2, key) for key in (2**64 - 1, 1234, 123, 999)]
    assert found == [listing, listing, None, None]


@pytest.mark.parametrize("size", [0, 3])
def test_the_outcomes_of_a_list_come_back_exactly(size):
    rows = ListedRows(
        keys=np.array([0, 7, 2**64 - 1], np.uint64)[:size],
        weights=np.array([1, 1 / 0.3, 5])[:size],
        churned=np.array([True, False, True])[:size],
        terms={"cost": np.array([1.5, np.nan, 0])[:size], "value": np.array([1e9, 2, 3])[:size]},
    )
    np.testing.assert_equal(vars(unpacked(packed(rows))), vars(rows))


@pytest.mark.parametrize(("table", "read"), [("newcomers", "newcomers"), ("list_outcomes", "history")])
@pytest.mark.parametrize("change", ["UPDATE {} SET packed = zeroblob(length(packed))", "DELETE FROM {}"])
def test_packed_rows_that_are_altered_or_lost_are_damage(desk, no_pages, table, read, change):
    desk.check(0, next(weekly([0.6])))
    desk.evaluate(5)
    with desk.programme as programme:
        with programme.store.engine.begin() as connection:
            for statement in ("DROP TRIGGER {}_no_update", "DROP TRIGGER {}_no_delete", change):
                connection.execute(sa.text(statement.format(table)))
        with pytest.raises(DamagedLedger), programme.store.read() as ledger:
            getattr(ledger, read)()
