"""A throw-away MariaDB server on 127.0.0.1, with one login that may do anything."""

import getpass
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pymysql

PROGRAM = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
LACKING = "MariaDB's mariadbd is neither on PATH nor in /usr/sbin"
PASSWORD = "hunter2-of-the-tests"


@contextmanager
def running_mariadb(folder):
    """Yields the server's URL, without a database name."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--innodb-log-file-size=4M"]
    subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
    (folder / "login.sql").write_text(f"GRANT ALL ON *.* TO churnwatch@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n")
    network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([PROGRAM, *common, *network, f"--init-file={folder}/login.sql"], stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not _answers(port):
            if time.monotonic() > deadline or process.poll() is not None:
                raise RuntimeError((folder / "log").read_text())
            time.sleep(0.1)
        yield f"mysql+pymysql://churnwatch:{PASSWORD}@127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait(60)


def _answers(port):
    try:
        pymysql.connect(host="127.0.0.1", port=port, user="churnwatch", password=PASSWORD).close()
    except pymysql.OperationalError:
        return False
    return True
