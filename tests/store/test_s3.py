"""The files on S3, as moto simulates it on 127.0.0.1."""

import threading
import uuid
from types import SimpleNamespace

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from evalcore.errors import StoreError
from evalcore.jobs.admin.prune import prune
from evalcore.store.database import FILES_URL, open_store
from evalcore.store.frozen import DamagedFile
from tests.store.runs import assert_sound
from tests.support.team import Team


@pytest.fixture
def s3(monkeypatch):
    """A new bucket in CHURNWATCH_FILES_URL. Methods put in `denied` get a 403 on Parquet files."""
    moto, denied, bucket = DomainDispatcherApplication(create_backend_app), set(), uuid.uuid4().hex

    def application(request, respond):
        if request["REQUEST_METHOD"] in denied and request["PATH_INFO"].endswith(".parquet"):
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        return moto(request, respond)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"127.0.0.1:{server.port}"
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv(FILES_URL, f"s3://{bucket}/files?scheme=http&region=us-east-1&endpoint_override={address}")
    client = boto3.client("s3", endpoint_url=f"http://{address}", region_name="us-east-1")
    client.create_bucket(Bucket=bucket)
    yield SimpleNamespace(client=client, bucket=bucket, denied=denied)
    server.shutdown()
    server.server_close()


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
