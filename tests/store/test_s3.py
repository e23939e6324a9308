"""The files on S3, as moto simulates it on 127.0.0.1."""

import uuid
from types import SimpleNamespace

import pytest

from evalcore.errors import StoreError
from evalcore.jobs.admin.prune import prune
from evalcore.store.database import FILES_URL, open_store
from evalcore.store.frozen import DamagedFile
from tests.store.runs import assert_sound
from tests.support.s3 import local_s3
from tests.support.team import Team


@pytest.fixture
def s3(monkeypatch):
    """A new bucket in CHURNWATCH_FILES_URL. Methods put in `denied` get a 403 on Parquet files."""
    bucket = uuid.uuid4().hex
    with local_s3(monkeypatch) as server:
        monkeypatch.setenv(FILES_URL, f"s3://{bucket}/files?{server.options}")
        server.client.create_bucket(Bucket=bucket)
        yield SimpleNamespace(client=server.client, bucket=bucket, denied=server.denied)


def test_weeks_are_checked_and_pruned_on_s3_and_pages_are_html(s3, tmp_path, no_pages):
    team = Team(tmp_path, customers=600)
    team.run_weeks(1)
    team.deliver()
    team.check()
    assert assert_sound(team.config, team.at()).open
    assert prune(team.programme, team.at(day=33), by="ana", days=37, unscored=True).files == 1
    with open_store(team.config) as store, store.files.writing("reports/index.html") as page:
        page.write(b"<!doctype html>")
    stored = s3.client.head_object(Bucket=s3.bucket, Key="files/reports/index.html")
    assert stored["ContentType"] == "text/html; charset=utf-8"


def test_a_denied_read_is_not_called_damage(s3, tmp_path, no_pages):
    team = Team(tmp_path, customers=600)
    team.run_weeks(1)
    team.deliver()
    for method in ("GET", "HEAD"):
        s3.denied.add(method)
        with pytest.raises(StoreError, match=r"^Cannot read s3://") as failure:
            team.check()
        assert not isinstance(failure.value, DamagedFile)
    s3.denied.clear()
    assert team.check().open
