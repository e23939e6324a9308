"""The sender's columns reach the sender as they were written, and nobody else."""

import csv
import json
import logging

import pandas as pd
import pytest

from evalcore.errors import UsageError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.export_list import export, withdraw
from evalcore.jobs.contact.gate import gate_document
from evalcore.reports.text.sentences import say
from evalcore.sources.exported import read_exported
from tests.support.desk import Desk, customers, sunday


def people(week=0, domain="example.com"):
    frame = customers(week, 200)
    return frame.assign(email=frame["customer_id"] + f"@{domain}", phone=["+4917012345", "0049170"] * 100)


def stored_with(desk, text):
    files = [path for path in (desk.folder / "state").rglob("*") if path.is_file()]
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_the_rows_hold_each_customers_own_cells_as_text(desk, database):
    desk.set(contact={"columns": ["phone", "email"]}).check(0, people())
    answer = desk.gate(0)
    expected = people().set_index("customer_id").loc[list(answer.customers), ["phone", "email"]]
    assert answer.customers and gate_document(answer)["rows"] == expected.reset_index().to_dict("records")


def test_a_phone_number_in_a_float_column_keeps_its_digits(desk):
    frame = pd.DataFrame({"customer_id": ["a", "b"], "score": [0.9, 0.4], "phone": [491701234567.0, None]})
    frame.to_parquet(desk.folder / f"scores_{sunday(0)}.parquet")
    desk.set(batches={"path": "scores_{date}.parquet"}, contact={"columns": ["phone"], "holdout_share": 0.0}).check(0)
    assert desk.gate(0).details == {"phone": ("491701234567", "")}


def test_only_the_ledger_holds_them_for_the_contact_arm_and_only_until_they_are_pruned(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "evalcore")
    desk = Desk(tmp_path).set(contact={"columns": ["email"]})
    desk.check(0, people())
    answer = desk.gate(0)
    assert stored_with(desk, "@example.com") == ["ledger.sqlite"]
    ledger = (desk.folder / "state" / "ledger.sqlite").read_bytes()
    assert ledger.count(b"@example.com") <= len(answer.customers)
    assert "@example.com" not in caplog.text + repr(answer)
    prune(desk.programme, desk.at(10), by="ana", days=40, unscored=True)
    assert stored_with(desk, "@example.com") == []


def test_a_column_that_is_added_or_corrected_reaches_the_released_list_by_a_check(desk):
    desk.check(0, people())
    before = desk.gate(0).customers
    assert not desk.set(contact={"columns": ["email"]}).gate(0).open
    desk.check(0, day=1)
    desk.check(0, people(domain="example.org"), day=2)
    assert desk.gate(0, 2).details == {"email": tuple(f"{customer}@example.org" for customer in before)}


def test_an_absent_column_pauses(desk):
    result = desk.set(contact={"columns": ["fax"]}).check(0, people())
    assert [finding.code for finding in result.check.pauses] == ["contact_column"] and not desk.gate(0).open


@pytest.mark.parametrize("columns", [["customer_id"], ["a", "a"], ["a", "a_json"]])
def test_columns_that_would_share_a_name_in_the_export_are_refused(desk, columns):
    with pytest.raises(UsageError, match=r"contact\.columns"):
        desk.set(contact={"columns": columns})


def test_the_export_alters_only_formulas_counts_them_and_keeps_them_exactly(tmp_path):
    ids = ["007", "b", "c"]
    details = {"phone": ["+4917012345", "+49 170 12345", "0170"], "name": ['A, "B"\r=1', "C\u2028D", ""]}
    assert export(ids, tmp_path / "list.csv", details) == {"phone": 1}
    with (tmp_path / "list.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["phone"] for row in rows] == ["+4917012345", "'+49 170 12345", "0170"]
    assert [json.loads(row["phone_json"]) for row in rows] == details["phone"]
    assert [row["name"] for row in rows] == details["name"]
    assert export(ids, tmp_path / "list.json", details) == {}
    assert [row["phone"] for row in json.loads((tmp_path / "list.json").read_text("utf-8"))] == details["phone"]
    assert read_exported(tmp_path / "list.csv") == read_exported(tmp_path / "list.json") == ids


def test_status_and_gate_are_closed_alike_while_the_released_list_lacks_a_column(desk):
    desk.check(0, people())
    desk.set(contact={"columns": ["email"]}).check(0, people().assign(score=0.5), hour=7)  # broken, so not trusted
    decisions.override(desk.programme, desk.at(0, hour=8), 1, by="ana", reason="Fine", days=3)
    reasons = desk.status(0).reasons
    assert [reason.code for reason in reasons] == ["gate.not_screened"]
    assert desk.gate(0).reasons == tuple(map(say, reasons))
    assert desk.check(0, people(), day=1).open and desk.gate(0, 1).details["email"]


@pytest.mark.parametrize(
    ("source", "name"), [("optouts.csv", "optouts.csv"), ("stop", "stop/list.csv"), ("s*.csv", "s1.csv")]
)
def test_no_export_takes_the_place_of_the_opt_out_list(desk, source, name):
    (desk.folder / "stop").mkdir()
    with pytest.raises(UsageError, match=r"contact\.exclude\.path"):
        withdraw(desk.folder / name, desk.set(contact={"exclude": {"path": source}}).config)
