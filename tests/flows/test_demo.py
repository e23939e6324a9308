import json
import os
import subprocess
import sys
from pathlib import Path


def churnwatch(*arguments, **environment):
    line = [sys.executable, "-m", "evalcore.flows.cli", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, env=os.environ | environment)


def test_the_demo_tells_its_story_and_ends_open_on_the_latest_sunday(tmp_path):
    real_ledger = tmp_path / "real.sqlite"
    done = churnwatch("demo", "--dir", tmp_path / "demo", CHURNWATCH_DATABASE_URL=f"sqlite:///{real_ledger}")
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    index, config = Path(done.stdout.strip()), tmp_path / "demo" / "churnwatch.toml"
    pages = {page.name for page in index.parent.iterdir()}
    assert {"index.html", "incident-1.html", "incident-2.html", "effect.html", "replay.html", "threshold.html"} <= pages
    assert any(name.startswith("comparison-") for name in pages) and not real_ledger.exists()
    events = json.loads(churnwatch("history", "--json", "--config", config).stdout)["events"]
    story = [event["kind"] for event in events if event["kind"] in ("incident", "resume", "rollback")]
    assert story == ["incident", "resume", "incident", "rollback", "resume"]
    weeks = done.stderr.splitlines()
    assert weeks[-1].split() == ["churnwatch", "console", "--config", str(config)]
    failure = next(number for number, line in enumerate(weeks) if "starts to decay" in line)
    assert any("paused" in line for line in weeks[failure + 1 : failure + 4])  # after at most three lists
    assert "The projection was" in (index.parent / "incident-2.html").read_text()
    assert "early_stop" in (index.parent / "replay.html").read_text()
    assert churnwatch("check", "--config", config).returncode == 0


def test_the_demo_never_replaces_a_real_folder(tmp_path):
    (tmp_path / "churnwatch.toml").write_text("mine")
    assert churnwatch("demo", "--dir", tmp_path).returncode == 2
    assert (tmp_path / "churnwatch.toml").read_text() == "mine"
