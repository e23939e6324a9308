"""A sender that knows only the exported file, behind the real command on the real clock."""

import subprocess
import sys
from datetime import UTC, datetime

import evalcore
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.batch import customer_keys
from evalcore.rules.schedule import DAY
from evalcore.store.database import create_store
from tests.support.desk import Desk, customers

SENDER = """\
import csv, sys

with open(sys.argv[1], newline="", encoding="utf-8") as exported, open("sent.txt", "w") as sent:
    for row in csv.DictReader(exported):
        print(row["email"], file=sent)
"""


def send(desk):
    """`churnwatch gate --export list.csv; ./send list.csv`, which does not even look at the exit code."""
    (desk.folder / "sent.txt").write_text("")
    gate = [sys.executable, "-m", "evalcore.flows.cli", "gate", "--export", "list.csv"]
    said = subprocess.run(gate, cwd=desk.folder, capture_output=True, text=True, check=False).stdout
    subprocess.run([sys.executable, "-S", "-c", SENDER, "list.csv"], cwd=desk.folder, capture_output=True, check=False)
    assert "@" not in said
    return {address.partition("@")[0] for address in (desk.folder / "sent.txt").read_text().split()}, said


def holdouts(desk):
    with desk.programme as programme, programme.store.read() as ledger:
        (release,) = ledger.checks().releases
        listing = ledger.listing(release.check_id)
    return {key for key, held in zip(listing.keys, listing.holdout, strict=True) if held}


def test_a_sender_reaches_no_opt_out_no_leaver_and_nobody_of_the_other_programme(tmp_path, no_pages):
    frame = customers(0, 1000).sort_values("score", ascending=False)
    ids = frame["customer_id"].tolist()
    frame = frame.assign(email=frame["customer_id"] + "@example.com", name="=1+1", dnc=[True] * 10 + [False] * 990)
    opt_outs = tmp_path / "optouts.csv"
    opt_outs.write_text("\n".join(["customer_id", *ids[10:20]]))
    desks, now = [], datetime.now(UTC)
    for name, other in (("web", "mobile"), ("mobile", "web")):
        (tmp_path / name).mkdir()
        contact = {
            "cap": 50,
            "salt": name,
            "columns": ["email", "name"],
            "shares_with": [f"../{other}/churnwatch.toml"],
        }
        contact["exclude"] = {"column": "dnc", "path": "../optouts.csv"}
        desk = Desk(tmp_path / name, store=False).set(name=name, contact=contact)
        create_store(desk.config)
        batch_date = desk.config.schedule.current(now)
        frame.to_csv(desk.folder / f"scores_{batch_date}.csv", index=False)
        desk.events = [(customer, str(batch_date - DAY)) for customer in ids[20:30]]
        desk.labels(through=batch_date - 2 * DAY)
        desks.append(desk)
    web, mobile = desks
    assert [check(desk.programme, now).check.list_size for desk in desks] == [50, 50]

    (by_web, said), (by_mobile, _) = send(web), send(mobile)
    assert f"Altered {len(by_web)} cells of name" in said
    assert by_web <= set(ids[30:80]) and by_mobile <= set(ids[80:130])
    held = holdouts(web) | holdouts(mobile)
    assert len(by_web) + len(by_mobile) + len(held) == 100
    assert not held & set(customer_keys([*by_web, *by_mobile]).tolist())

    leaver, opted_out, *others = sorted(by_web)
    web.events.append((leaver, str(batch_date)))
    web.labels(through=batch_date - 2 * DAY)
    opt_outs.write_text(f"{opt_outs.read_text()}\n{opted_out}")
    evaluate(web.programme, now)
    assert send(web)[0] == set(others)
    rows = sorted(evalcore.contact_rows(web.config.file), key=lambda row: row["customer_id"])
    assert rows == [
        {"customer_id": customer, "email": f"{customer}@example.com", "name": "=1+1"} for customer in others
    ]

    opt_outs.unlink()
    evaluate(web.programme, now)
    assert send(web)[0] == set()
