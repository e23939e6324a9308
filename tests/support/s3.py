"""A stand-in for S3 on 127.0.0.1."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


@contextmanager
def local_s3(monkeypatch):
    """Yields a `client`, the `options` of a URL that reaches it, and `denied`: methods that get a 403 on Parquet."""
    moto, denied = DomainDispatcherApplication(create_backend_app), set()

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
    try:
        client = boto3.client("s3", endpoint_url=f"http://{address}", region_name="us-east-1")
        options = f"scheme=http&region=us-east-1&endpoint_override={address}"
        yield SimpleNamespace(client=client, options=options, denied=denied)
    finally:
        server.shutdown()
        server.server_close()
