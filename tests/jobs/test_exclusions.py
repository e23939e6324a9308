"""Nobody is handed out who is excluded or has left, and exclusions that cannot be trusted close the gate."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from evalcore.errors import NotDelivered, Refused, StoreError, UsageError
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.restored import restored
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.reports.text.audit_log import audit_log
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.journal import Withdrawal
from evalcore.rules.schedule import DAY
from evalcore.store.frozen import batch_file, thaw_batch
from tests.support.desk import Desk, sunday

IDS = [f"{number:04d}" for number in range(300)]  # the riskiest first


def ranked(week=0, **columns):
    scores = [0.9 - 0.002 * row + 0.0001 * ((row + 1) * (week + 1) % 7) for row in range(len(IDS))]
    return pd.DataFrame({"customer_id": IDS, "score": scores, **columns})


def opt_out(desk, ids):
    (desk.folder / "optouts.csv").write_text("".join(f"{line}\n" for line in ["customer_id", *ids]))


def leave(desk, ids, day):
    """The feed has them, though it has declared only the days before the first batch complete."""
    desk.events += [(customer, str(day)) for customer in ids]
    desk.labels(through=sunday(0) - DAY)


def evaluated(desk, day):
    return evaluate(desk.programme, desk.at(0, day, 5))


def resume(desk, day, incident=1):
    return decisions.resume(desk.programme, desk.at(0, day, 9), incident, by="ana", cause="An export.", fix="Reran it.")


def codes(result, action="pause"):
    return {finding.code for finding in result.check.findings if finding.action == action}


@pytest.fixture
def desk(desk):
    return desk.set(contact={"cap": 20, "holdout_share": 0.0})


@pytest.fixture
def listing(desk):
    opt_out(desk, IDS[:10])
    return desk.set(contact={"exclude": {"path": "optouts.csv"}})


def test_a_column_and_a_file_both_exclude_before_the_cap(desk):
    opt_out(desk, IDS[5:10])
    desk.set(contact={"exclude": {"column": "dnc", "path": "optouts.csv"}})
    result = desk.check(0, ranked(dnc=["yes"] * 5 + ["no"] * 295))
    assert list(desk.gate(0).customers) == IDS[10:30]
    assert result.check.barred == 10


def test_a_query_excludes_and_its_text_is_not_stored(desk, monkeypatch):
    with closing(sqlite3.connect(desk.folder / "crm.db")) as crm:
        crm.executescript("CREATE TABLE stop (who TEXT); INSERT INTO stop VALUES ('0000'), ('0002');")
    monkeypatch.setenv("CHURNWATCH_SOURCE_URL", f"sqlite:///{desk.folder / 'crm.db'}")
    desk.set(contact={"exclude": {"query": "SELECT who FROM stop", "customer_id": "who"}}).check(0, ranked())
    assert desk.gate(0).customers[:2] == ("0001", "0003")
    assert b"SELECT who" not in (desk.folder / "state" / "ledger.sqlite").read_bytes()


@pytest.mark.parametrize(
    ("rule", "cells", "first", "reviews"),
    [
        ({"column": "flag"}, ["x", "", ""], "0001", set()),
        ({"column": "flag"}, ["yes", "", "no"], "0002", {"blank_exclusions"}),
        ({"column": "flag", "blank": "contact"}, ["yes", "", "no"], "0001", set()),
        ({"column": "flag", "blank": "contact"}, ["", "", ""], "0000", set()),
        ({"consent": "flag"}, ["false", "", "true"], "0002", set()),
    ],
)
def test_a_blank_excludes_unless_it_is_the_way_to_say_no(desk, rule, cells, first, reviews):
    result = desk.set(contact={"exclude": rule}).check(0, ranked(flag=cells[:2] + cells[2:] * 298))
    assert (desk.gate(0).customers[0], codes(result, "review")) == (first, reviews)


@pytest.mark.parametrize("columns", [{}, {"dnc": ""}, {"dnc": ["ask first"] + ["no"] * 299}])
def test_an_absent_or_unreadable_column_closes_the_gate_past_any_override(desk, columns):
    desk.set(contact={"exclude": {"column": "dnc"}})
    result = desk.check(0, ranked(**columns))
    assert codes(result) == {"exclusions_unreadable"} and result.check.clean and not result.open
    with pytest.raises(Refused, match="cannot be overridden"):
        decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="We must send.", days=1)
    evaluated(desk, 1)
    with pytest.raises(Refused):
        resume(desk, 1)
    desk.check(0, ranked(dnc=["yes"] + ["no"] * 299), day=2)
    assert resume(desk, 2).open and desk.gate(0, 2).customers[0] == "0001"


@pytest.mark.parametrize(
    "text", [None, "", "anna@example.com\nben@example.com\n", "customer_id\n1.23457E+11\n", "why,customer_id\na,\nb,\n"]
)
def test_an_opt_out_list_that_cannot_be_read_closes_the_gate(listing, text):
    path = listing.folder / "optouts.csv"
    path.unlink() if text is None else path.write_text(text)
    assert codes(listing.check(0, ranked())) == {"exclusions_unreadable"}
    answer = listing.gate(0)
    assert not answer.open and "anna" not in " ".join(answer.reasons)


def test_a_list_that_is_empty_from_the_first_day_asks_for_a_review(listing):
    opt_out(listing, [])
    result = listing.check(0, ranked())
    assert result.open and codes(result, "review") == {"opt_out_ids"}


def test_a_list_lost_in_midweek_opens_one_incident_and_a_reading_lets_it_be_resumed(tmp_path):
    desk = Desk(tmp_path).set(contact={"cap": 20, "holdout_share": 0.0, "exclude": {"path": "optouts.csv"}})
    opt_out(desk, IDS[:10])
    desk.check(0, ranked())
    (desk.folder / "optouts.csv").unlink()
    assert not evaluated(desk, 1).situation.open
    assert [opened.incident.rule for opened in desk.check(0, day=1).situation.incidents] == ["exclusions"]
    opt_out(desk, IDS[:11])
    with pytest.raises(Refused):
        resume(desk, 1)
    desk.check(0, day=2)
    assert resume(desk, 2).open and list(desk.gate(0, 2).customers) == IDS[11:30]


@pytest.mark.parametrize("ids", [[], IDS[:5], [f"hash{letter}" for letter in "abcdefghij"]])
def test_a_list_that_empties_or_stops_matching_closes_the_gate_until_it_is_accepted(listing, ids):
    listing.check(0, ranked())
    opt_out(listing, ids)
    assert not evaluated(listing, 1).situation.open
    assert codes(listing.check(0, day=2)) == {"exclusions_fell"}
    listing.set(contact={"exclude": {"path": "optouts.csv", "accept_on": str(sunday(0) + 3 * DAY)}}).check(0, day=3)
    assert resume(listing, 3).open and evaluated(listing, 4).situation.open


def test_a_column_that_turns_to_no_throughout_closes_the_gate(desk):
    desk.set(contact={"exclude": {"column": "dnc"}}).check(0, ranked(dnc=["yes"] * 30 + ["no"] * 270))
    assert codes(desk.check(1, ranked(1, dnc="no"))) == {"exclusions_fell"}


def test_opt_outs_who_drop_out_of_the_next_batch_are_no_fall(listing):
    listing.check(0, ranked())
    opt_out(listing, IDS[:30])
    evaluated(listing, 3)
    assert listing.check(1, ranked(1)[28:]).open


def test_flagged_customers_who_drop_out_of_the_next_batch_are_no_fall(desk):
    flags = ["yes"] * 8 + ["no"] * 292
    desk.set(contact={"exclude": {"column": "dnc"}}).check(0, ranked(dnc=flags))
    assert desk.check(1, ranked(1, dnc=flags)[6:]).open


@pytest.mark.parametrize(("before", "after", "pauses"), [(7, 2, set()), (30, 2, {"exclusions_fell"})])
def test_among_new_customers_only_a_fall_beyond_chance_pauses(desk, before, after, pauses):
    desk.set(contact={"exclude": {"column": "dnc"}})
    for week, count in enumerate([before, after]):
        frame = ranked(week, dnc=["yes"] * count + ["no"] * (300 - count))
        result = desk.check(week, frame.assign(customer_id=[f"{week + 1}{customer}" for customer in IDS]))
    assert codes(result) == pauses


def test_a_few_opt_outs_that_stop_matching_because_the_batch_is_renamed_pause(listing):
    opt_out(listing, IDS[:4])
    for week in range(2):
        listing.check(week, ranked(week))
    renamed = ranked(2).assign(customer_id=[f"7{customer}" for customer in IDS])
    assert "exclusions_fell" in codes(listing.check(2, renamed))


def test_a_list_that_stops_matching_between_two_batches_pauses_though_it_only_matched_in_midweek(listing):
    opt_out(listing, [])
    listing.check(0, ranked())
    opt_out(listing, IDS[:10])
    evaluated(listing, 3)
    opt_out(listing, [f"hash{letter}" for letter in "abcdefghij"])
    assert codes(listing.check(1, ranked(1))) == {"exclusions_fell"}


def test_a_restore_does_not_bring_back_those_who_were_withdrawn_since_the_backup(listing):
    listing.check(0, ranked())
    state, backup = listing.folder / "state", listing.folder / "backup"
    shutil.copytree(state, backup)
    opt_out(listing, IDS[:12])
    leave(listing, IDS[12:13], sunday(0))
    evaluated(listing, 1)
    shutil.rmtree(state)
    backup.rename(state)
    restored(listing.programme, listing.at(0, 2), by="ana", waiver="No list went out since.")
    assert resume(listing, 2).open and list(listing.gate(0, 2).customers) == IDS[13:30]


def test_an_opt_out_beside_a_remark_or_another_id_still_excludes(listing):
    opt_out(listing, ["0000 (2nd time)", "0001;0003", "0004 # phoned on 12 May"])
    listing.check(0, ranked())
    assert listing.gate(0).customers[:2] == ("0002", "0005")


def test_opt_outs_under_another_prefix_close_the_gate_from_the_first_day(listing):
    opt_out(listing, [f"CRM-{customer}" for customer in IDS[:10]])
    frame = ranked().assign(customer_id=[f"C{customer}" for customer in IDS])
    assert codes(listing.check(0, frame)) == {"opt_outs_unrecognised"}


def test_an_evaluation_withdraws_leavers_and_opt_outs_for_good_and_changes_no_arm(listing, database):
    listing.set(contact={"holdout_share": 0.2}).check(0, ranked())

    def arms():
        with listing.programme as programme, programme.store.read() as ledger:
            assigned = assignments(ledger.checks(), ledger.newcomers()).everybody()
        return assigned.keys.tolist(), assigned.held.tolist()

    before, (left, opted_out, leaves_later, *others) = arms(), listing.gate(0).customers
    leave(listing, [left], sunday(0) + DAY)
    leave(listing, [leaves_later], sunday(0) + 5 * DAY)
    opt_out(listing, [*IDS[:10], opted_out])
    evaluated(listing, 2)
    opt_out(listing, IDS[:10])
    evaluated(listing, 3)
    answer = listing.gate(0, 3)
    assert (answer.customers, answer.withdrawn, answer.withheld) == ((leaves_later, *others), 2, 0)
    assert arms() == before
    assert [event.kind for event in audit_log(listing.programme.history())].count("withdrawal") == 2


def test_an_evaluation_that_cannot_reach_the_frozen_files_still_withdraws(listing, monkeypatch):
    def refused(*_given, **_named):
        raise StoreError("Cannot read the files.")

    listing.check(0, ranked())
    opt_out(listing, IDS[:11])
    monkeypatch.setattr("evalcore.jobs.monitor.archive.thaw_batch", refused)
    monkeypatch.setattr("evalcore.jobs.monitor.evaluate.score_matured", refused)
    with pytest.raises(StoreError):
        evaluated(listing, 1)
    assert listing.gate(0, 1).customers[0] == IDS[11]


def test_a_second_check_withdraws_and_makes_no_second_list(listing):
    first = listing.check(0, ranked())
    opt_out(listing, IDS[:11])
    leave(listing, [IDS[11]], sunday(0) + DAY)
    assert listing.check(0, day=2).check == first.check
    assert list(listing.gate(0, 2).customers) == IDS[12:30]


def test_a_corrected_batch_withdraws_those_whom_its_column_now_excludes(desk):
    desk.set(contact={"exclude": {"column": "dnc"}}).check(0, ranked(dnc="no"))
    desk.check(0, ranked(dnc=["yes"] + ["no"] * 299), day=1)
    assert list(desk.gate(0, 1).customers) == IDS[1:20]


def test_a_corrected_batch_that_lacks_a_leaver_still_withdraws_them(desk):
    desk.check(0, ranked())
    leave(desk, [IDS[0]], sunday(0))
    desk.check(0, ranked()[1:], day=1)
    assert list(desk.gate(0, 1).customers) == IDS[1:20]


def test_recent_leavers_take_no_place_but_one_who_has_come_back_does(desk):
    leave(desk, [IDS[0]], sunday(0) - 400 * DAY)
    leave(desk, [IDS[1]], sunday(0) - 3 * DAY)
    leave(desk, [IDS[2]], sunday(0))
    desk.check(0, ranked())
    assert list(desk.gate(0).customers) == [IDS[0], *IDS[3:22]]


@pytest.mark.parametrize("sections", [{"labels": {"churn_is": "no_event"}}, {"contact": {"exclude_leavers": False}}])
def test_a_purchase_is_no_leaving_and_leavers_can_be_kept(desk, sections):
    leave(desk, [IDS[0]], sunday(0) - DAY)
    desk.set(**sections).check(0, ranked())
    assert desk.gate(0).customers[0] == IDS[0]


def test_a_feed_in_which_most_have_left_asks_for_a_review(desk):
    leave(desk, IDS[:200], sunday(0) - DAY)
    assert codes(desk.check(0, ranked()), "review") == {"many_leavers"}


def test_the_gate_knows_every_withdrawal_from_a_list_however_many_runs_made_them(desk):
    desk.set(contact={"cap": 100, "cooldown_days": 0})
    for week in (0, 1):
        check = desk.check(week, ranked(week)).check
        with desk.programme as programme, programme.store.write() as ledger:
            places = range(70) if week else range(90, 100)
            ledger.note(*(Withdrawal(desk.at(week), sunday(week), check.id, Bar.LEFT, (place,)) for place in places))
    assert list(desk.gate(1).customers) == IDS[70:100]


def lose_feed(desk):
    (desk.folder / "labels.csv").unlink()


def test_a_new_programme_may_wait_for_its_first_label_feed_until_labels_are_due(desk):
    lose_feed(desk)
    desk.set(contact={"cooldown_days": 0})
    for week, action in ((0, "note"), (4, "review")):
        result = desk.check(week, ranked(week))
        [finding] = [finding for finding in result.check.findings if finding.code == "leavers_unknown"]
        assert result.open and (finding.action, finding.message.values["limit"]) == (action, sunday(0) + DAY * 30)
    assert codes(desk.check(5, ranked(5))) == {"exclusions_unreadable"} and not desk.gate(5).open


def test_a_first_label_feed_that_is_there_and_cannot_be_read_pauses(desk):
    leave(desk, IDS[:2], "last Friday")
    assert codes(desk.check(0, ranked())) == {"exclusions_unreadable"} and not desk.gate(0).open


@pytest.mark.parametrize("read_by", ["check", "backfill"])
def test_no_list_goes_out_while_a_feed_that_was_once_read_is_gone(desk, read_by):
    desk.set(contact={"cooldown_days": 0}).deliver(0, ranked())
    desk.check(0) if read_by == "check" else backfill(desk.programme, desk.at(1), sunday(0), sunday(0))
    lose_feed(desk)
    assert codes(desk.check(1, ranked(1))) == {"exclusions_unreadable"} and not desk.gate(1).open
    with pytest.raises(Refused):
        resume(desk, 7)
    leave(desk, IDS[:3], sunday(1) - DAY)
    desk.check(1, hour=8)
    resume(desk, 7)
    assert list(desk.gate(1).customers) == IDS[3:23]


@pytest.mark.parametrize("sections", [{"contact": {"exclude_leavers": False}}, {"labels": {"churn_is": "no_event"}}])
def test_a_programme_that_looks_for_no_leavers_needs_no_feed_at_its_check(desk, sections):
    leave(desk, IDS[:2], "last Friday")
    assert desk.set(**sections).check(0, ranked()).open


def test_a_list_that_is_out_outlasts_a_short_outage_of_the_feed_but_not_a_long_one(desk):
    def open_without_feed(day):
        (desk.folder / "labels.csv").unlink(missing_ok=True)
        with pytest.raises(NotDelivered):
            evaluated(desk, day)
        return desk.gate(0, day).open

    desk.check(0, ranked())
    assert open_without_feed(1) and desk.check(0, day=1).open
    leave(desk, IDS[:1], sunday(0) + DAY)
    evaluated(desk, 2)
    assert [open_without_feed(day) for day in (3, 4, 5)] == [True, True, False]
    leave(desk, IDS[1:2], sunday(0) + DAY * 4)
    evaluated(desk, 6)
    resume(desk, 6)
    assert list(desk.gate(0, 6).customers) == IDS[2:20]


def killed(*_arguments, **_options):
    raise MemoryError


@pytest.mark.parametrize(("step", "withdrawn"), [("open_feed", 1), ("score_matured", 2), ("follow_up", 2)])
def test_an_evaluation_that_dies_has_already_withdrawn_the_opt_outs(listing, monkeypatch, step, withdrawn):
    opt_out(listing, IDS[200:203])
    listing.check(0, ranked())
    opt_out(listing, [IDS[0], *IDS[200:203]])
    leave(listing, [IDS[1]], sunday(0))
    monkeypatch.setattr(f"evalcore.jobs.monitor.evaluate.{step}", killed)
    with pytest.raises(MemoryError):
        evaluated(listing, 1)
    assert list(listing.gate(0, 1).customers) == IDS[withdrawn:20]


def test_an_evaluation_that_dies_has_already_paused_for_an_unreadable_opt_out_list(listing, monkeypatch):
    assert listing.check(0, ranked()).open
    (listing.folder / "optouts.csv").unlink()
    monkeypatch.setattr("evalcore.jobs.monitor.evaluate.open_feed", killed)
    with pytest.raises(MemoryError):
        evaluated(listing, 1)
    assert not listing.gate(0, 1).open and listing.alerts(0, 1)["exclusions"] == "firing"


def test_exclusions_added_after_the_release_close_the_gate_until_a_check_applies_them(desk):
    desk.check(0, ranked(dnc=["yes"] + ["no"] * 299))
    desk.set(contact={"exclude": {"column": "dnc"}})
    assert not evaluated(desk, 1).situation.open and not desk.gate(0, 1).open
    assert desk.status(0, 1).next_command.name == "check"
    desk.check(0, day=1)
    assert list(desk.gate(0, 1).customers) == IDS[1:20]


def test_a_submitted_list_pauses_for_an_opt_out_and_an_override_still_withholds_them(listing):
    leave(listing, [IDS[10]], sunday(0) - DAY)
    frame = ranked(pick=[9 <= row < 14 for row in range(300)])
    result = listing.set(batches={"listed": "pick"}).check(0, frame)
    assert codes(result) == {"listed_excluded"} and "listed_excluded" in codes(result, "note")
    opt_out(listing, [*IDS[:10], IDS[200]])  # the override is of the file, whoever opts out meanwhile
    decisions.override(listing.programme, listing.at(0, hour=7), 1, by="ana", reason="Only one.", days=3)
    assert listing.check(0, hour=8).open and list(listing.gate(0).customers) == IDS[11:14]


def barred(desk, week):
    programme = desk.programme
    batch = thaw_batch(programme.store.files, programme.history().batches[sunday(week)].data_digest, columns=())
    return set() if batch.barred is None else set(batch.ids.filter(batch.barred).to_pylist())


def test_who_was_excluded_is_frozen_and_the_delivered_file_still_mends_the_frozen_one(listing):
    check = listing.check(0, ranked()).check
    opt_out(listing, IDS[:50])
    listing.programme.store.files.delete(batch_file(check.data_digest))
    backfill(listing.programme, listing.at(1), sunday(0), sunday(0))
    assert barred(listing, 0) == set(IDS[:10])


@pytest.mark.parametrize(("rule", "expected"), [({}, [[], []]), ({"excluded_at": "at"}, [["0000"], ["0000", "0001"]])])
def test_a_backfill_excludes_only_those_known_to_have_been_excluded_then(desk, rule, expected):
    (desk.folder / "optouts.csv").write_text("customer_id,at\n0000,\n0001,2026-01-06\n0002,2026-01-20\n")
    desk.set(contact={"exclude": {"path": "optouts.csv", "column": "dnc", **rule}})
    desk.backfill([ranked(0), ranked(1, dnc=["no"] * 299 + ["yes"])])
    assert [barred(desk, 0), barred(desk, 1)] == [set(expected[0]), {*expected[1], IDS[-1]}]
    assert all(check.clean for check in desk.programme.history().checks)


@pytest.mark.parametrize(
    "rule", [{}, {"path": "a.csv", "query": "SELECT 1"}, {"column": "a", "consent": "a"}, {"path": "a_{date}.csv"}]
)
def test_an_exclusion_that_makes_no_sense_is_refused(desk, rule):
    with pytest.raises(UsageError, match=r"contact\.exclude"):
        desk.set(contact={"exclude": rule})


@pytest.mark.parametrize(("blanks", "action"), [(3, "review"), (250, "pause")])
def test_a_customer_with_no_value_is_never_listed_and_is_reported(desk, blanks, action):
    desk.set(economics={"value": {"column": "ltv"}})
    result = desk.check(0, ranked(ltv=["-1"] + [""] * (blanks - 1) + ["200"] * (300 - blanks)))
    assert codes(result, action) == {"invalid_terms"}
    assert not set(desk.gate(0).customers) & set(IDS[:blanks])


@pytest.mark.parametrize("source", ["labels", "contact_log"])
def test_an_evaluation_whose_database_is_not_named_still_withdraws(listing, monkeypatch, source):
    monkeypatch.delenv("CHURNWATCH_SOURCE_URL", raising=False)
    listing.check(0, ranked())
    leave(listing, [], sunday(0))
    listing.values[source] = {key: value for key, value in listing.values.get(source, {}).items() if key != "path"}
    listing.set(**{source: {"query": "SELECT * FROM events"}})
    opt_out(listing, IDS[:12])
    with pytest.raises(UsageError, match="CHURNWATCH_SOURCE_URL"):
        evaluated(listing, 1)
    assert list(listing.gate(0, 2).customers) == IDS[12:30]


@pytest.mark.parametrize(("yes", "no"), [("Sim", "NÃO"), ("はい", "いいえ"), ("WAHR", "FALSCH"), ("Да", "Нет")])
def test_an_exclusion_column_may_say_yes_and_no_in_another_language(desk, yes, no):
    desk.set(contact={"exclude": {"column": "dnc"}})
    assert desk.check(0, ranked(dnc=[yes] + [no] * 299)).open
    assert barred(desk, 0) == {IDS[0]}


@pytest.mark.parametrize(("yes", "no"), [("S", "N"), ("J", "N"), ("O", "X"), ("tak", "nie")])
def test_an_exclusion_column_in_words_that_are_not_known_pauses_contact(desk, yes, no):
    desk.set(contact={"exclude": {"column": "dnc"}})
    assert not desk.check(0, ranked(dnc=[yes] + [no] * 299)).open


@pytest.mark.parametrize(("newest", "faults"), [("no", []), ("maybe", ["exclusions_unreadable.cells"])])
def test_a_backfill_tells_of_an_exclusion_column_that_would_pause_a_live_check(desk, newest, faults):
    desk.set(contact={"exclude": {"column": "dnc"}})
    result = desk.backfill([ranked(0), ranked(1, dnc=[newest] * 300)])
    assert [fault.code for fault in result.exclusion_faults] == faults and not result.broken


def test_a_backfill_tells_of_an_opt_out_list_that_cannot_be_read(desk):
    desk.set(contact={"exclude": {"path": "optouts.csv"}})
    (desk.folder / "optouts.csv").write_text("Account Number,Registered\n0001,2026-03-01\n")
    assert [fault.code for fault in desk.backfill([ranked()]).exclusion_faults] == ["exclusions.no_source"]
    opt_out(desk, IDS[:1])
    assert desk.backfill([ranked()]).exclusion_faults == ()
