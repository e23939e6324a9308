"""A throw-away PostgreSQL server on 127.0.0.1, which asks for a password as a real one does."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "hunter2-of-the-tests"
LACKING = "PostgreSQL's initdb is neither on PATH nor under /usr/lib/postgresql"


def binaries():
    """The folder of the server's programs, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Server:
    def __init__(self, folder):
        self.folder, self.process, self._numbers = folder, None, itertools.count()
        # PostgreSQL refuses to run as root.
        self._owner = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.hand_over(folder)
        (folder / "password").write_text(PASSWORD)
        self.hand_over(folder / "password")
        options = ["-D", "data", "-U", "churnwatch", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        line = [binaries() / "initdb", *options, "--no-locale", "--no-sync"]
        subprocess.run(line, cwd=folder, check=True, capture_output=True, **self._owner)

    def hand_over(self, path):
        if self._owner:
            shutil.chown(path, "postgres")

    def start(self):
        import psycopg

        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off"]
        settings.append("autovacuum=off")  # it makes the next login write a cache file, which a full disk refuses
        line = [binaries() / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(line, cwd=self.folder, stdout=log, stderr=log, **self._owner)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.run("SELECT 1")
                return
            except psycopg.OperationalError:
                if time.monotonic() > deadline or self.process.poll() is not None:
                    raise RuntimeError((self.folder / "log").read_text()) from None
                time.sleep(0.05)

    def stop(self):
        """As abruptly as a crash: the next start recovers from the write-ahead log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def url(self, database):
        return f"postgresql://churnwatch:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres"):
        import psycopg

        return psycopg.connect(self.url(database), autocommit=True)

    def run(self, statement, database="postgres"):
        with self.connect(database) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create(self, options=""):
        """The name of a new database."""
        name = f"ledger_{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name} {options}")
        return name

    def drop(self, name):
        self.run(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_server():
    # Not pytest's temporary folder, which the postgres user may not enter.
    with tempfile.TemporaryDirectory(prefix="churnwatch-postgres-") as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
