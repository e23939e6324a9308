"""Labels whose meaning depends on how their file is read, or on what is stored."""

from dataclasses import astuple
from datetime import date

import pandas as pd
import pytest

from evalcore.errors import SourceError
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.reports.text.sentences import say
from evalcore.rules.schedule import DAY
from tests.support.desk import customers, sunday, worked_example
from tests.support.facts import codes_in


def standing(desk, week=0):
    """The week's churners, and the code of its doubt."""
    card = desk.show(week).scorecard
    return card.positives, card.doubt and card.doubt.code.removeprefix("labels.")


def sixty(form="c{}"):
    return customers(0, 60).assign(customer_id=[form.format(1000 + n) for n in range(60)])


def export(desk, header, rows, week=6, **options):
    """Evaluates on a label file with columns of its own."""
    desk.labels(through=sunday(week) - DAY)
    (desk.folder / "labels.csv").write_text("\n".join([header, *rows]))
    return evaluate(desk.programme, desk.at(week), **options).labels


def day(n):
    return sunday(0) + DAY * n


def few(*ids):
    return pd.DataFrame({"customer_id": ids, "score": [0.9 - n / 100 for n in range(len(ids))]})


@pytest.mark.parametrize(("in_batch", "in_log"), [("c{}@x.org", "C{}@x.org"), ("Ab{}@X.org", "ab{}@x.org")])
def test_ids_in_another_case_are_suspect_until_case_is_ignored(desk, in_batch, in_log):
    desk.events = [((in_batch if n % 2 else in_log).format(1000 + n), day(n)) for n in range(20)]
    desk.backfill([sixty(in_batch)])
    assert standing(desk) == (10, "id_case") and "labels.ignore_case" in say(desk.show(0).scorecard.doubt)
    assert desk.set(labels={"ignore_case": True}).evaluate(6).labels.findings == ()
    assert standing(desk) == (20, None)


def test_with_case_ignored_an_event_counts_for_each_spelling_in_the_batch(desk):
    desk.set(labels={"ignore_case": True}).events = [("ANA", day(3))]
    desk.backfill([customers(0, 3).assign(customer_id=["Ana", "ana", "bo"])])
    assert standing(desk) == (2, None)


def test_a_feed_in_which_everybody_churns_is_suspect_until_its_rows_are_chosen(desk):
    desk.check(0, sixty())
    rows = [f"c{1000 + n},{day(n % 28)},{int(n % 3 == 2)}" for n in range(60)]
    export(desk, "customer_id,occurred_at,is_cancel", rows)
    assert standing(desk) == (60, "every_row") and "labels.where" in say(desk.show(0).scorecard.doubt)
    desk.set(labels={"where": {"is_cancel": ["1"]}})
    assert export(desk, "customer_id,occurred_at,is_cancel", rows).findings == ()
    assert standing(desk) == (20, None)


def test_a_new_reading_scores_trusted_batches_again_and_is_no_loss_of_events(desk):
    desk.backfill([customers(week) for week in range(3)])
    rows = [f"c{n},{day(n // 10)},{int(n >= 30 and n % 3 == 0)}" for n in range(500)]
    export(desk, "customer_id,occurred_at,is_cancel", rows, week=8, accept_labels=True)
    assert standing(desk, 1) == (300, None)
    desk.set(labels={"where": {"is_cancel": ["1"]}})
    scored = export(desk, "customer_id,occurred_at,is_cancel", rows, week=8)
    assert (scored.revised, scored.findings, standing(desk, 1)) == (tuple(map(sunday, range(3))), (), (100, None))


@pytest.mark.parametrize(("switchers", "code"), [(10, "still_customers"), (3, None)])
def test_churners_with_a_running_row_are_suspect_beyond_the_usual_win_backs(desk, switchers, code):
    desk.check(0, sixty())
    rows = [f"c{1000 + n},2025-06-01,{day(n % 28)}" for n in range(20 + switchers)]
    rows += [f"c{1000 + n},{day(n % 28)}," for n in range(20, 20 + switchers)]
    rows += [f"c{1000 + n},2025-06-01," for n in range(20 + switchers, 60)]
    export(desk, "customer_id,began,occurred_at", rows)
    assert standing(desk) == (20 + switchers, code)
    desk.set(labels={"started_at": "began"})
    assert export(desk, "customer_id,began,occurred_at", rows).findings == ()
    assert standing(desk) == (20, None)


def test_cancellations_just_before_the_cutoff_point_to_times_in_utc(desk):
    desk.events = [(f"c{1000 + n}", "2026-01-03 21:00" if n < 3 else f"{day(n)} 10:00") for n in range(20)]
    desk.backfill([sixty()])
    assert standing(desk) == (17, "utc_times")
    desk.set(labels={"timezone": "UTC"}).evaluate(6)
    assert standing(desk) == (20, None)


@pytest.mark.parametrize("lost", ["id", "1970-01-01", "1899-12-30"])
def test_cancellations_with_no_id_or_a_placeholder_date_cast_doubt(desk, lost):
    frame = worked_example()
    desk.deliver(0, frame)
    desk.events[:30] = [("", at) if lost == "id" else (who, lost) for who, at in desk.events[:30]]
    desk.backfill([frame.drop(columns="churned")])
    code, counted = ("no_ids", "events") if lost == "id" else ("no_dates", "customers")
    assert standing(desk) == (70, code) and desk.show(0).scorecard.doubt.values[counted] == 30


def test_ids_are_text_and_a_customer_deleted_upstream_still_counts(desk):
    desk.set(contact={"holdout_share": 0, "cap": 1}).check(0, few("007", "7", "NA"))
    (desk.folder / f"scores_{sunday(0)}.csv").unlink()
    desk.events = [("7", "2026-01-09"), ("NA", "2026-01-09")]
    desk.evaluate(5)
    assert astuple(desk.show(0).scorecard.confusion) == (0, 1, 2, 0)


@pytest.mark.parametrize(("rule", "positives", "excluded"), [("churn", 2, 0), ("not_churn", 1, 0), ("exclude", 1, 1)])
def test_suspended_accounts_follow_the_declared_rule(desk, rule, positives, excluded):
    desk.set(labels={"suspended": {"column": "kind", "values": ["hold"], "rule": rule}}).check(0, few("a", "b", "c"))
    desk.labels(through=sunday(5))
    rows = "a,2026-01-05,hold\na,2026-01-09,cancel\nb,2026-01-09,hold\n"
    (desk.folder / "labels.csv").write_text(f"customer_id,occurred_at,kind\n{rows}")
    evaluate(desk.programme, desk.at(6))
    card = desk.show(0).scorecard
    assert (card.positives, card.excluded) == (positives, excluded)


def test_rows_passed_over_and_labels_in_doubt_are_reported_at_once(desk):
    desk.events = [("C1", "2026-01-09"), ("c2", "#N/A")]
    layout, doubted = desk.backfill([customers(0)]).labels.findings
    assert (layout.code, doubted.code) == ("file_layout", "labels_doubted") and "no occurred_at" in say(layout.message)


@pytest.mark.parametrize(
    ("text", "day"),
    [("2026-02-02 03:00", 1), ("2026-02-02T20:00:00Z", 2), ("2026-02-02 23:59:59", 2), ("2026-02-02 00:00:00", 2)],
)
def test_part_of_a_day_is_not_a_complete_day(desk, text, day):
    desk.set(labels={"encoding": "gb18030"}).labels(through=f"\ufeff{text}")
    assert evaluate(desk.programme, desk.at(9)).labels.complete_through == date(2026, 2, day)


@pytest.mark.parametrize("row", ["CUST00001,2026/10/6 8:30 AM", "CUST00001", "ana@example.com,2026年1月6日"])
def test_a_log_with_no_header_is_refused_without_quoting_a_customer(desk, row):
    (desk.folder / "labels.csv").write_text(f"{row}\n")
    with pytest.raises(SourceError, match="has no header") as raised:
        evaluate(desk.programme, desk.at(9))
    assert row[:9] not in str(raised.value)


def test_a_slice_that_a_batch_was_not_frozen_for_does_not_stop_its_scoring(desk):
    desk.set(features={"numeric": ["code"]}).check(0, worked_example().assign(code=[1, 2] * 500))
    desk.set(features={"numeric": [], "categorical": ["code"]}, scorecard={"slices": ["code"]}).evaluate(5)
    assert (desk.show(0).scorecard.positives, desk.show(0).scorecard.slices) == (100, ())


def test_a_backfill_mends_imported_labels_and_an_evaluation_finds_late_ones(desk):
    desk.backfill([worked_example()])
    desk.events.append(("c999", "2026-01-09"))
    desk.backfill([worked_example()])
    desk.events.append(("c998", "2026-01-09"))
    desk.evaluate(7)
    assert [card.known_at for card in desk.show(0).revisions] == [
        desk.at(0, 30, 0),
        desk.at(0, 30, 0),
        desk.at(7, hour=5),
    ]


def test_error_samples_are_shown_masked_unless_the_config_says_otherwise(desk):
    desk.backfill([worked_example()])
    masked = {sample.customer_id for sample in desk.show(0).errors}
    plain = {sample.customer_id for sample in desk.set(reports={"mask_ids": False}).show(0).errors}
    assert len(plain) == 20 and plain <= set(worked_example()["customer_id"]) and not masked & plain


def test_a_scorecard_of_another_horizon_is_not_shown(desk):
    desk.backfill([worked_example()])
    assert desk.show(0).scorecard.days == 30
    assert desk.set(labels={"horizon_days": 60}).show(0).scorecard is None


def test_blanked_dates_are_found_against_the_stored_outcomes(desk):
    desk.backfill([worked_example()])
    desk.events[:11] = [(customer, "") for customer, _ in desk.events[:11]]
    review = desk.evaluate(6).labels.findings[0]
    assert "labels.blanked_dates" in codes_in(review.message) and standing(desk) == (100, None)


def test_churners_are_looked_for_in_a_later_stored_batch(desk):
    desk.events = [(f"c{n}", day(n // 5)) for n in range(140)]
    desk.check(0, customers(0))
    desk.check(4, customers(4).drop([n for n in range(140) if n % 3]))
    desk.evaluate(5)
    assert standing(desk) == (140, "still_customers")
