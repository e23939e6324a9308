"""Checks whose findings depend on how a file is read, or on what the store still holds."""

import numpy as np

from evalcore.jobs.admin.prune import prune
from evalcore.reports.text.sentences import say
from evalcore.store.database import open_store
from tests.support.desk import customers, normal, steady, sunday


def plans(rng, rows):
    return rng.choice(["basic", "plus"], rows)


def usual(seed, rows=2000, **changes):
    return customers(seed, rows, **{"x": normal(), "plan": plans, **changes})


def after(desk, frame, reference=usual):
    desk.set(features={"numeric": ["x"], "categorical": ["plan"]})
    desk.backfill([reference(seed) for seed in range(4)])
    return desk.check(9, frame)


def raised(result, *actions):
    wanted = actions or ("pause", "review")
    return {(f.code, f.column) for f in result.check.findings if f.action in wanted and f.code != "not_compared"}


def test_text_in_a_number_column_pauses(desk):
    assert raised(after(desk, usual(9, x=["many"] * 20 + list(normal()(np.random.default_rng(0), 1980))))) == {
        ("bad_type", "x")
    }


def test_ids_in_a_category_column_pause_and_are_kept_out_of_the_record(desk):
    frame = usual(9)
    frame.loc[1000:, "plan"] = frame["customer_id"]
    result = after(desk, frame)
    (fault,) = [finding for finding in result.check.pauses if finding.code == "bad_type"]
    assert fault.message.values["count"] == 1000
    assert "line 1002" in say(fault.message) and "own id" in say(fault.message)
    with open_store(desk.config) as store, store.read() as ledger:
        assert set(ledger.profiles([result.check.id])[result.check.id].feature("plan").labels) == {"basic", "plus"}


def test_a_blank_and_a_repeated_id_are_located(desk):
    frame = customers(0)
    frame.loc[[40, 70], "customer_id"] = ["", "c3"]
    blank_id, repeated = (say(finding.message) for finding in desk.check(0, frame).check.pauses)
    assert "line 42 of scores_" in blank_id and "line 72 of scores_" in repeated and "c3" not in repeated


def test_a_bad_cell_in_a_shadow_score_is_only_noted(desk):
    desk.set(compare={"challengers": [{"name": "next", "column": "next"}]})
    result = desk.check(0, customers(0, next=["error", *[0.5] * 1999]))
    assert result.open and raised(result, "note") == {("bad_type", "next")}


def test_store_numbers_that_some_customers_have_as_their_id_are_no_slip(desk):
    numbers = np.arange(2000, 0, -1)
    frame = customers(0).assign(customer_id=numbers, store=numbers % 50)
    assert desk.set(features={"categorical": ["store"]}).check(0, frame).open


def test_features_dated_after_the_cutoff_pause(desk):
    desk.set(batches={"features_as_of": "as_of"})
    assert desk.check(0, customers(0, as_of=f"{sunday(0)} 00:00")).open
    assert raised(desk.check(1, customers(1, as_of=f"{sunday(1)}T00:00:00Z"))) == {("features_after_cutoff", "as_of")}


def test_a_misjoin_does_not_pass_once_the_last_sound_batch_is_pruned(desk):
    desk.backfill(map(steady, range(4)))
    desk.check(4, customers(99))
    prune(desk.programme, desk.at(12), by="ana", days=42, unscored=True)
    assert desk.check(12, customers(98)).check.has("previous_batch_lost")
