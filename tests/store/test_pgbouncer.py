"""Two programmes behind a real PgBouncer in transaction mode, where each transaction may get any session."""

import os
import shutil
import socket
import subprocess

import pytest

from evalcore.jobs.admin.prune import prune
from evalcore.store.database import DATABASE_URL
from tests.support.postgres import PASSWORD
from tests.support.receivers import eventually, free_port
from tests.support.team import Team


@pytest.fixture
def pooled(postgres, lacking, monkeypatch):
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin") or lacking("no pgbouncer")
    port, settings, users = free_port(), postgres.folder / "pgbouncer.ini", postgres.folder / "users"
    users.write_text(f'"churnwatch" "{PASSWORD}"\n')
    settings.write_text(
        f"[databases]\nledger = host=127.0.0.1 port={postgres.port} dbname={postgres.create()}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
        f"server_round_robin = 1\nauth_type = scram-sha-256\nauth_file = {users}\n"
    )
    as_user = ["-u", "postgres"] if os.geteuid() == 0 else []

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-q", *as_user, settings]) as process:
        try:
            eventually(listening, seconds=30)
            monkeypatch.setenv(DATABASE_URL, f"postgresql://churnwatch:{PASSWORD}@127.0.0.1:{port}/ledger")
            yield
        finally:
            process.terminate()


def test_two_programmes_work_behind_a_pooler(pooled, tmp_path, no_pages):
    teams = [Team(tmp_path / name, customers=600, seed=n, store=False) for n, name in enumerate(["de", "fr"])]
    for team in teams:
        team.edit("", f'name = "{team.folder.name}"\n')
        team.create()
        team.run_weeks(2)
        team.deliver()
        assert team.check().open
    de, fr = teams
    answer = de.gate()
    assert answer.customers != fr.gate().customers
    assert len(prune(fr.programme, fr.at(day=26), by="ana", days=37, unscored=True).batch_dates) == 1
    assert de.gate() == answer
