"""A script for the released churnwatch (format 1), not for today's: it lives through four months of a programme.

CHURNWATCH_NOTIFY_URLS must name a target, which gets the first weeks' messages.

`python format1_writer.py FOLDER [KEPT_DATABASE]` leaves in FOLDER:
- `kept/`, the config, data and store on the last Sunday. A PostgreSQL ledger is copied to KEPT_DATABASE.
- `live/`, the same a week later.
- `reported.json`, what that version reported at both times.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import sqlalchemy as sa
from evalcore.jobs.backfill import backfill
from evalcore.jobs.compare import compare, pin_band
from evalcore.jobs.decisions import approve, override, pause, resume, rollback
from evalcore.jobs.effect import effect
from evalcore.jobs.failures import record_failure, record_recovery
from evalcore.jobs.history import history
from evalcore.jobs.prune import prune
from evalcore.jobs.replay import replay
from evalcore.jobs.show import show
from evalcore.jobs.threshold import threshold
from evalcore.rules.versions import reference_of
from evalcore.rules.windows import WEEK

from evalcore.jobs import publish
from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice
from evalcore.rules.records.comparisons import Comparison
from evalcore.rules.records.journal import DeploymentHold
from evalcore.store.codec import plain
from evalcore.store.database import DATABASE_URL, existing_store
from tests.support.team import Team

SETTINGS = """
[contact_log]
path = "data/contacts.csv"

[triggers]
recall = "off"

[compare]
challengers = ["logistic"]
folds = 2
resamples = 100
"""


def finish_week(team, *, share_logged=1.0):
    """Contacts whom the gate permits, and evaluates early on the next Sunday. The feed may lose cancellations."""
    with (team.folder / "data/contacts.csv").open("a") as log:
        log.writelines(f"{customer},{team.sunday} 13:00\n" for customer in team.gate().customers)
    team.contact()
    feed = team.folder / "data/cancellations.csv"
    before = feed.read_text().splitlines(keepends=True)
    team.pass_week()
    added = feed.read_text().splitlines(keepends=True)[len(before) :]
    feed.write_text("".join(before + added[: int(share_logged * len(added))]))
    team.evaluate(hour=5)


def check(team, fault=None, hour=6):
    team.deliver(fault=fault)
    team.check(hour=hour)


def newest_incident(team):
    return team.programme().open_incidents[-1].id


def resume_newest(team, hour):
    resume(team.config, team.at(hour=hour), newest_incident(team), by="ana", cause="the export", fix="ran it again")


def broken_batches(team):
    """One is mended on the day, and the next is not."""
    check(team, "blank_column")
    check(team, hour=8)
    resume_newest(team, hour=9)
    finish_week(team)
    check(team, "duplicate_rows")
    finish_week(team)
    check(team)
    resume_newest(team, hour=9)
    finish_week(team)


def new_model_and_rollback(team):
    team.version = "v2"
    check(team)
    approve(team.config, team.at(hour=8), "v2", by="bo", threshold=0.3, reference=[team.sunday], note="Früh, 早い")
    finish_week(team)
    team.version = "v1"
    rollback(team.config, team.at(hour=5), by="bo", note="v2 lists too few")
    check(team)
    finish_week(team)


def overridden_batch(team):
    check(team, "half_missing")
    override(team.config, team.at(hour=8), newest_incident(team), by="ana", reason="one region is late", days=6)
    finish_week(team)
    check(team)
    resume_newest(team, hour=9)


def pauses_by_hand_and_by_cost(team):
    pause(team.config, team.at(hour=10), by="ana", reason="The offer {name} is wrong")
    resume_newest(team, hour=10)
    team.edit("cost = 10", "cost = 100")
    team.evaluate(hour=10)
    team.edit("cost = 100", "cost = 10")
    resume_newest(team, hour=11)


def late_label(team, sunday):
    """A customer of that batch turns out to have cancelled."""
    feed = team.folder / "data/cancellations.csv"
    logged = feed.read_text()
    rows = (team.folder / f"data/scores_{sunday}.csv").read_text().splitlines()[1:]
    customer = next(row.split(",")[0] for row in rows if row.split(",")[0] not in logged)
    feed.write_text(f"{logged}{customer},{sunday}T12:00:00Z\n")


def live(team):
    first, _ = team.history(2)
    team.deliver(fault="blank_column")  # so the first four clean batches are not the first four
    team.pass_week()
    _, last = team.history(1)
    team.add(SETTINGS)
    (team.folder / "data/contacts.csv").write_text("Contacts by the dialler\ncustomer_id,contacted_at\n")
    backfill(team.config, team.at(hour=1), first, last)
    broken_batches(team)
    del os.environ["CHURNWATCH_NOTIFY_URLS"]  # every later message waits
    new_model_and_rollback(team)
    overridden_batch(team)
    pauses_by_hand_and_by_cost(team)
    late_label(team, first + 4 * WEEK)
    for fault in ("price_rise", None, None):
        finish_week(team)
        check(team, fault)

    compared = compare(team.config, team.at(hour=8))
    pin_band(team.config, team.at(hour=8), compared, by="bo")
    threshold(team.config, team.at(hour=8))
    replay(team.config, team.at(hour=8), first + 4 * WEEK, first + 7 * WEEK)
    record_failure(team.config, team.at(hour=9), "evaluate", "the warehouse is away")
    record_recovery(team.config, team.at(hour=10), "evaluate")
    with existing_store(team.config) as store, store.write() as ledger:
        ledger.note(DeploymentHold(team.at(hour=10), ("dialler/weekly",)), DeploymentHold(team.at(hour=11), ()))

    team.add("[acceptance]\nprecision = 0.95")
    finish_week(team, share_logged=0.1)
    check(team)
    override(team.config, team.at(hour=8), newest_incident(team), by="ana", reason="the floor is a trial", days=20)
    with (team.folder / "data/contacts.csv").open("a") as log:
        log.write(f"nobody-listed,{team.sunday} 07:00\n")
    effect(team.config, team.at(hour=9))
    prune(team.config, team.at(hour=10), by="ana", days=77)


def stored(team):
    """Every record, as the ledger's own methods read it."""
    with existing_store(team.config) as store, store.read() as ledger:
        programme = ledger.programme()
        check_ids = [stored_check.id for stored_check in programme.checks]
        cards = [card for check_id in check_ids for card in ledger.revisions(check_id)]
        analyses = [ledger.analyses(kind) for kind in (ThresholdAdvice, Effect, Replay, Comparison)]
        records = {
            "journal": programme.journal,
            "checks": programme.checks,
            "permits": programme.permits,
            "releases": programme.releases,
            "profiles": ledger.profiles(check_ids).values(),
            "listings": ledger.listings(check_ids).values(),
            "scorecards": cards,
            "curves": map(ledger.curves, cards),
            "errors": [sample for card in cards for sample in ledger.error_samples(card)],
            "early_scores": programme.early_scores.values(),
            "feed": [programme.feed],
            "analyses": [result for results in analyses for result in results.values()],
        }
        report = {name: [plain(record) for record in group] for name, group in records.items()}
        return report | {"ids": [ledger.list_ids(check_id) for check_id in check_ids]}


def reported(team):
    programme = team.programme()
    with existing_store(team.config) as store, store.read() as ledger:
        waiting = [message.id for message in ledger.unheard()]
    return {
        "now": team.at(hour=12).isoformat(),
        "gate": plain(team.gate()),
        "status": plain(team.status()),
        "history": [plain(event) for event in history(team.config)],
        "show": {str(day): plain(show(team.config, team.at(hour=12), day)) for day in programme.batches},
        "references": {
            version: [reference.id for reference in reference_of(programme, version)] for version in ("v1", "v2")
        },
        "messages": [plain(message) for message in team.messages()],
        "waiting": waiting,
        "stored": stored(team),
    }


def keep(folder, database=None):
    shutil.copytree(folder / "live", folder / "kept")
    if database:
        url = sa.make_url(os.environ[DATABASE_URL]).set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url.set(database="template1"), isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {database} TEMPLATE {url.database}")


def main(folder, database=None):
    publish.render_pages = publish.render_drilldowns = lambda *_: None
    team = Team(folder / "live", customers=2000)
    live(team)
    at_upgrade = reported(team)
    keep(folder, database)
    finish_week(team, share_logged=0.1)
    check(team)
    (folder / "reported.json").write_text(json.dumps({"at_upgrade": at_upgrade, "a_week_on": reported(team)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
