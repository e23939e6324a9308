"""The migration from format 1, on stores that the released code wrote, held against what that code reported."""

import json
import os
import re
import signal
from dataclasses import is_dataclass
from datetime import date, timedelta

import pytest
import sqlalchemy as sa

from evalcore.config.economics import Economics
from evalcore.config.file import load_config
from evalcore.errors import NoStore, StoreError
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.deliver import send_waiting
from evalcore.jobs.publish.history import history
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.show import show
from evalcore.jobs.publish.status import status
from evalcore.reports.text.sentences import say
from evalcore.rules.checks.catalogue import CHECKS
from evalcore.rules.contact.holdout import newcomers_of
from evalcore.rules.incidents.decide import policy_change
from evalcore.rules.models.reference import reference_of
from evalcore.rules.records.checks import Check, Listing, Permit, Profile, Release
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.journal import Incident, PolicyChange, Reference
from evalcore.rules.records.messages import Message
from evalcore.rules.records.scorecards import Curves, FeedReading, ListOutcomes
from evalcore.rules.scorecards.list_outcomes import unpacked
from evalcore.store import engines, kinds, schema
from evalcore.store.codec import decode, plain
from evalcore.store.database import DATABASE_URL
from evalcore.store.migrations import format1_messages, format1_records
from tests.store.runs import Run, assert_sound, run_job, together
from tests.support.outbox import worded_outbox
from tests.support.postgres import PASSWORD

RENAMED = {"sunday": "batch_date", "sundays": "batch_dates"}
RETIRED = {"top_yield", "replaced_model"}  # a field and a trigger that today's rules do without
NEW_TABLES = {"owners", "tokens", "newcomers", "list_outcomes"}
COLUMNS = {
    ("checks", "body"): Check,
    ("checks", "listing"): Listing,
    ("checks", "profile"): Profile,
    ("permits", "body"): Permit,
    ("releases", "body"): Release,
    ("feed_readings", "body"): FeedReading,
    ("measurements", "curves"): Curves,
    ("outbox", "body"): Message,
}
ANALYSES = {name: kind for kind, name in kinds.analysis_names().items()}
KINDS = {"journal": kinds.JOURNAL, "measurements": kinds.MEASUREMENTS, "analyses": ANALYSES}
# Where the release's audit trail named a rule or a finding by its code, or a reference beside its approval.
REWORDED = r" \(\w+\)[:;] |^\w+ (?:began firing|cleared): |, with reference [-\d]+"


def assert_same(old, new, where="record"):
    """Every value in the release's JSON is in today's record, with each sentence as it was worded."""
    if isinstance(new, Fact | Command):
        assert say(new) == old, where
    elif isinstance(new, ListOutcomes):
        assert old == {name: getattr(unpacked(new), name).tolist() for name in ("keys", "weights", "churned")}, where
    elif is_dataclass(new) or isinstance(new, Economics):
        for name, value in without(old, *RETIRED).items():
            assert_same(value, getattr(new, RENAMED.get(name, name)), f"{where}.{name}")
    elif isinstance(new, dict):
        assert list(map(str, new)) == list(old), where
        for key, value in new.items():
            assert_same(old[str(key)], value, f"{where}.{key}")
    elif isinstance(new, list | tuple):
        assert len(new) == len(old), where
        for place, (before, after) in enumerate(zip(old, new, strict=True)):
            assert_same(before, after, f"{where}[{place}]")
    else:
        assert plain(new) == old, where


def assert_kept(stored, written, where):
    """Today's code, were it to write the record that it has read, would write all that is stored in the same way."""
    if isinstance(stored, dict):
        for name, value in without(stored, *RETIRED).items():
            assert_kept(value, written[name], f"{where}.{name}")
    elif isinstance(stored, list):
        for before, after in zip(stored, written, strict=True):
            assert_kept(before, after, where)
    else:
        assert stored == written, where


def without(body, *names):
    return {name: value for name, value in body.items() if name not in names}


def run_sql(old, *statements):
    """Runs statements on the ledger as it is, without opening the store. Returns the rows of the last."""
    engine = engines.engine_for(os.environ.get(DATABASE_URL) or engines.sqlite_url(old.folder / "state"))
    try:
        with engine.begin() as connection:
            for statement in statements:
                result = connection.execute(sa.text(statement))
            return result.all() if result.returns_rows else None
    finally:
        engine.dispose()


def triggers(old):
    if old.database:
        query = (
            "SELECT CAST(tgrelid AS regclass), tgenabled, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal"
        )
    else:
        query = "SELECT tbl_name, name, sql FROM sqlite_master WHERE type = 'trigger'"
    return set(map(tuple, run_sql(old, query)))


def ledger_of_format_1(old):
    """Every row, column name and trigger."""
    tables = [*(name for name in schema.metadata.tables if name not in NEW_TABLES), "churnwatch_format"]
    rows = {table: {tuple(row._asdict().items()) for row in run_sql(old, f"SELECT * FROM {table}")} for table in tables}
    assert rows["churnwatch_format"] == {(("version_num", "0001"),)}
    return rows, triggers(old)


def test_the_old_store_has_every_kind_of_record_and_of_incident(old):
    for table, old_kinds in [
        ("journal", format1_records.JOURNAL),
        ("measurements", format1_records.MEASUREMENTS),
        ("analyses", format1_records.ANALYSES),
    ]:
        assert {row.kind for row in run_sql(old, f"SELECT kind FROM {table}")} == set(old_kinds)
    stored = old.at_upgrade["stored"]
    faults = {entry["fault"] for entry in stored["journal"] if "fault" in entry}
    assert faults == {"data", "version", "performance", "economic", "manual"}
    assert any(early["doubt"] for early in stored["early_scores"])
    assert len({card["outcomes_digest"] for card in stored["scorecards"] if card["sunday"] == "2026-02-01"}) == 2
    assert None in stored["ids"]
    assert 0 < len(old.at_upgrade["waiting"]) < len(old.at_upgrade["messages"])


def test_every_stored_record_loads_and_is_stored_as_todays_code_would_store_it(old):
    old.programme.require_store()
    stored = []
    for (table, column), kind in COLUMNS.items():
        stored += [(kind, text) for (text,) in run_sql(old, f"SELECT {column} FROM {table}") if text]
    for table, classes in KINDS.items():
        stored += [(classes[row.kind], row.body) for row in run_sql(old, f"SELECT kind, body FROM {table}")]
    with_bodies = {table.name for table in schema.metadata.tables.values() if "body" in table.c}
    assert with_bodies == {table for table, _ in COLUMNS} | set(KINDS) | {"customer_rows"}
    for kind, text in stored:
        assert_kept(json.loads(text), plain(decode(kind, text)), kind.__name__)


def test_every_record_says_what_the_release_read_from_it(old):
    expected = dict(old.at_upgrade["stored"])
    expected["journal"] = [without(entry, "reference", "policy") for entry in expected["journal"]]
    with old.programme.store.read() as ledger:
        stored = ledger.history()
        check_ids = list(stored.checks_by_id)
        cards = [card for check_id in check_ids for card in ledger.revisions(check_id)]
        analyses = [ANALYSES[f"{name}/1"] for name in ("threshold", "effect", "replay", "comparison")]
        records = {
            "journal": [entry for entry in stored.journal if not isinstance(entry, Reference)],
            "checks": stored.checks,
            "permits": stored.permits,
            "releases": stored.releases,
            "profiles": [profile for _, profile in sorted(ledger.profiles(check_ids).items())],
            "listings": [listing for _, listing in sorted(ledger.listings(check_ids).items())],
            "scorecards": cards,
            "curves": [ledger.curves(card) for card in cards],
            "errors": [sample for card in cards for sample in ledger.error_samples(card)],
            "early_scores": [early for _, early in sorted(stored.early_scores.items())],
            "feed": [stored.feed],
            "analyses": [result for kind in analyses for result in ledger.analyses(kind).values()],
            "ids": [ledger.list_ids(check_id) for check_id in check_ids],
        }
    assert_same(expected, records)


def test_each_release_gets_the_newcomers_that_it_would_get_today(old):
    with old.programme.store.read() as ledger:
        stored, expected = ledger.newcomers(), {}
        listings = ledger.listings(stored)
        for release in ledger.checks().releases:
            expected[release.check_id] = newcomers_of(listings[release.check_id], expected.values())
    assert stored == expected
    assert 0 < sum(map(len, stored.values())) < sum(len(listing.keys) for listing in listings.values())


def test_gate_status_history_and_show_answer_as_the_release_did(old):
    reported = old.at_upgrade
    assert_same(reported["gate"], assert_sound(old.config, old.now))
    assert old.customers

    situation = status(old.programme, old.now)
    assert_same(without(reported["status"], "alerts", "incidents"), situation)
    (incident,), (was,) = situation.incidents, reported["status"]["incidents"]
    assert_same(without(was, "evidence", "next_command"), incident)
    # The release offered `compare`, which this store's history is too short for.
    assert (was["next_command"], say(incident.next_command)) == ("churnwatch compare", "churnwatch threshold")
    assert incident.evidence.met == was["evidence"]["met"]
    states = {alert["rule"]: alert["state"] for alert in reported["status"]["alerts"]}
    assert without(states, *RETIRED).items() <= {alert.rule: alert.state for alert in situation.alerts}.items()

    events = [event for event in history(old.programme) if event.kind != "reference"]
    assert_same([without(event, "text") for event in reported["history"]], events)
    for was, event in zip(reported["history"], events, strict=True):
        assert all(words in event.text for words in re.split(REWORDED, was["text"])), event.text

    for day, shown in reported["show"].items():
        assert_same(without(shown, "report"), show(old.programme, old.now, date.fromisoformat(day)), day)


def test_pinned_and_derived_references_are_recorded(old):
    stored = old.programme.history()
    for version, check_ids in old.at_upgrade["references"].items():
        assert [reference.id for reference in reference_of(stored, version)] == check_ids
    recorded = [(entry.version, entry.by, len(entry.checks)) for entry in stored.entries(Reference)]
    assert recorded == [("v2", "bo", 1), ("v1", None, 4), (None, "churnwatch", 4)]
    assert reference_of(stored, None) == reference_of(stored, "v1")  # the features', though v2 was pinned later


def test_an_unchanged_config_shows_no_change_of_policy(old):
    stored = old.programme.history()
    assert stored.latest(PolicyChange).policy["triggers"] == {"recall": "off"}
    assert policy_change(stored, old.now, old.config).changes == ()


@pytest.mark.parametrize(
    ("code", "action"),
    [
        *((code, "pause") for code in ("row_count", "list_over_cap", "listed_under_threshold", "unapproved_model")),
        *((code, "review") for code in ("bad_type", "score_drift", "late_delivery", "already_released")),
        ("new_category", "note"),
        ("not_compared", "note"),
    ],
)
def test_an_old_finding_gets_the_rule_that_a_new_one_has(code, action):
    old_finding = {"code": code, "action": action, "message": "So it was.", "column": "plan"}
    (migrated,) = format1_records.feed_reading({"findings": [old_finding]})["findings"]
    (today,) = {
        kind.code: kind.found(action=action) for rule in CHECKS for kind in rule.finds if kind.code == code
    }.values()
    assert (migrated["rule"], migrated["overridable"]) == (today.rule, today.overridable)


def test_the_next_week_gives_the_list_and_the_drift_that_the_release_gives(old, no_pages):
    noon = old.deliver_next_week()
    evaluate(old.programme, noon - timedelta(hours=7))
    checked = check(old.programme, noon - timedelta(hours=6)).check
    expected = old.a_week_on
    assert_same(expected["gate"], gate(old.programme, noon))
    assert expected["gate"]["customers"]
    was = expected["stored"]["checks"][-1]
    same = ["reference", "compared_with", "score_drift", "feature_drift", "eligible", "cooling", "holdouts", "id"]
    assert_same({name: was[name] for name in same}, checked)
    stored = old.programme.history()
    assert [incident.id for incident in stored.open_incidents] == [
        opened["incident"]["id"] for opened in expected["status"]["incidents"]
    ]


def test_a_feed_that_was_in_doubt_and_stays_broken_stays_in_doubt(old, no_pages):
    noon = old.deliver_next_week()
    evaluate(old.programme, noon - timedelta(hours=7))
    stored, expected = old.programme.history(), old.a_week_on["stored"]
    doubted = {str(early.batch_date) for early in stored.early_scores.values() if early.doubt}
    assert doubted == {early["sunday"] for early in expected["early_scores"] if early["doubt"]}
    assert len(doubted) == 2


def test_a_derived_reference_stays_as_later_batches_come(old, no_pages):
    check(old.programme, old.deliver_next_week())
    reference = reference_of(old.programme.history(), "v1")
    assert [batch.id for batch in reference] == old.a_week_on["references"]["v1"]


def test_the_same_week_checked_again_keeps_its_list_and_its_override(old, no_pages):
    incidents = old.programme.history().entries(Incident)
    assert check(old.programme, old.now).open
    assert old.gate().customers == old.customers
    assert old.programme.history().entries(Incident) == incidents
    assert not gate(old.programme, old.now + timedelta(days=7)).open


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_every_page_renders(old, caplog):
    render_pages(old.programme, old.now)
    assert not [record.getMessage() for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
    stored = old.programme.history()
    pages = {page.stem: page.read_text() for page in (old.folder / "state/reports").glob("*.html")}
    assert {"index", "threshold", "effect", "replay", *(f"incident-{number}" for number in range(1, 8))} <= set(pages)
    assert all(any(str(day) in name for name in pages) for day in stored.batches)
    assert any(name.startswith("compar") for name in pages)
    assert say(stored.open_incidents[0].summary) in re.sub("<[^>]+>", "", pages["incident-7"])


def test_old_messages_keep_their_words_and_those_that_wait_go_out_once(old, old_hook, monkeypatch):
    def lines(body):
        return [line for line in body.splitlines()[1:] if not line.startswith("Report: ")]

    messages = old.at_upgrade["messages"]
    for was, worded in zip(messages, worded_outbox(old.programme), strict=True):
        assert (worded.title, worded.level, lines(worded.body)) == (was["title"], was["level"], lines(was["body"]))
        assert worded.body.startswith(was["body"].splitlines()[0])
    with old.programme.store.read() as ledger:
        waiting = ledger.unheard()
    assert [message.id for message in waiting] == old.at_upgrade["waiting"]
    items = {(item.key, item.level, item.page) for message in waiting for item in message.items}
    assert items >= {
        ("incident-7", "failure", "incident-7.html"),
        ("incident-7", "warning", "incident-7.html"),
        ("incident-4", "success", "incident-4.html"),
        ("review-drift", "success", "index.html"),
        ("run-evaluate", "warning", "index.html"),
        ("run-evaluate", "success", "index.html"),
    }

    monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", old_hook.url)
    old_hook.received.clear()
    for _ in range(2):
        send_waiting(old.programme, old.now)
    (sent,) = old_hook.received
    assert f"{len(waiting)} messages" in sent["message"]
    assert "the floor is a trial" in sent["message"]


def test_a_reason_of_several_lines_stays_whole_in_an_old_message():
    reason = "Wrong offer.\n\nSee: the ticket\nReport: to Bo"
    text = (
        "Contact is CLOSED. Owner: A. N. Other.\n\nContact paused, incident 12: Paused by hand\n"
        f"What happened: {reason}\nWhat to do: Resume.\n"
        "Next command: churnwatch approve 'v 2' --by NAME\nReport: /reports/incident-12.html\n"
    )
    old_message = {"at": "2026-01-04T06:00:00Z", "title": "", "body": text, "level": "failure", "id": 1}
    message = decode(Message, json.dumps(format1_messages.Outbox().message(old_message)))
    (item,) = message.items
    assert (message.contact_open, message.owner) == (False, "A. N. Other")
    assert (item.key, say(item.happened), item.command) == (
        "incident-12",
        reason,
        Command("approve", ("v 2",), ("by",)),
    )


def test_the_ledger_is_append_only_afterwards(old):
    before = triggers(old)
    old.programme.require_store()
    assert {trigger for trigger in triggers(old) if trigger[0] not in NEW_TABLES} == before
    for table in schema.metadata.tables.keys() - {"customer_rows", "tokens"}:
        for statement in (f"UPDATE {table} SET id = id", f"DELETE FROM {table}"):
            with pytest.raises(sa.exc.DBAPIError, match="append-only"):
                run_sql(old, statement)


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("journal", "UPDATE journal SET body = replace(body, 'is a trial', 'is a trail')"),
        ("journal", "DELETE FROM journal WHERE kind = 'Incident' AND body LIKE '%precision%'"),
        ("journal", "DELETE FROM journal WHERE id = (SELECT max(id) FROM journal)"),
        ("journal_seals", "DELETE FROM journal_seals WHERE id = 3"),
        ("analyses", "UPDATE analyses SET body = substr(body, 1, 80)"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_as_it_was(old, table, change):
    if old.database:
        run_sql(old, f"DROP TRIGGER append_only ON {table}", change)
    else:
        run_sql(old, f"DROP TRIGGER {table}_no_update", f"DROP TRIGGER {table}_no_delete", change)
    before, files = ledger_of_format_1(old), set((old.folder / "state/batches").iterdir())
    with pytest.raises(engines.DamagedLedger):
        old.programme.require_store()
    assert not old.gate().open
    assert (ledger_of_format_1(old), set((old.folder / "state/batches").iterdir())) == (before, files)


def open_and_die(config, moment):
    """Kills its own process just before the statement that starts with `moment`, or else just before the commit."""

    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def before_statement(_connection, _cursor, statement, *_):
        if moment and statement.startswith(moment):
            die()

    sa.event.listen(sa.Engine, "before_cursor_execute", before_statement)
    sa.event.listen(sa.Engine, "commit", die)
    Programme(config).require_store()


def test_a_migration_that_is_killed_leaves_format_1_whole_and_can_be_run_again(old, no_pages):
    before = ledger_of_format_1(old)
    for moment in ("UPDATE checks", "UPDATE analyses", "INSERT INTO journal ", None):
        with pytest.raises(EOFError):
            Run(open_and_die, old.config, moment).go().outcome()
        assert ledger_of_format_1(old) == before
    assert assert_sound(old.config, old.now).customers == old.customers  # which reads every frozen file too


def test_two_runs_that_meet_format_1_at_once_migrate_it_once(old):
    answers = together(*(Run(run_job, gate, old.config, old.now) for _ in range(2)))
    assert [answer.customers for answer in answers] == [old.customers] * 2
    assert len(run_sql(old, "SELECT id FROM owners")) == 1


@pytest.mark.parametrize("server", ["postgresql"], indirect=True)
def test_a_read_only_sender_is_closed_until_the_upgrade_and_keeps_its_grant(old, server, tmp_path, monkeypatch):
    (tmp_path / "sender").mkdir()
    copy = tmp_path / "sender/churnwatch.toml"
    copy.write_text(old.path.read_text())
    role = f"CREATE ROLE dialler LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO dialler"
    server.run(role, old.database)
    before = ledger_of_format_1(old)

    def asked(config):
        with monkeypatch.context() as patch:
            patch.setenv(DATABASE_URL, server.url(old.database).replace("//churnwatch:", "//dialler:"))
            return old.gate(config)

    with pytest.raises(NoStore, match="format 1"):
        asked(load_config(copy))
    answer = asked(old.config)
    assert (answer.open, answer.customers) == (False, ())
    assert re.search("format 1.*churnwatch status", answer.reasons[0])
    assert ledger_of_format_1(old) == before
    status(old.programme, old.now)
    assert asked(load_config(copy)).customers == asked(old.config).customers == old.customers


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_a_sender_that_cannot_write_the_sqlite_file_is_closed_until_the_upgrade(old, monkeypatch):
    def read_only(connection, _record):
        connection.execute("PRAGMA query_only = ON")

    with monkeypatch.context() as patch:
        patch.setattr(engines, "_configure_sqlite", read_only)
        with pytest.raises(StoreError, match=r"format 1.*churnwatch status"):
            old.programme.require_store()
        assert not old.gate().open
    status(old.programme, old.now)
    monkeypatch.setattr(engines, "_configure_sqlite", read_only)
    assert old.gate().customers == old.customers
