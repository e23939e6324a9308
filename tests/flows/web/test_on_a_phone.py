"""The real command on the real clock, used from Chromium at a phone's width and from curl."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from evalcore.jobs.admin.tokens import create_token
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.rules.records.journal import Resume
from tests.reports.test_browser import CUT_OFF, PHONE, QUIET
from tests.support.receivers import free_port
from tests.support.team import Team


@pytest.fixture
def running(tmp_path, no_pages):
    """A team whose broken batch has been mended and waits for a resume, and the address of its console."""
    team, port = Team.ending_today(tmp_path, 1, customers=800), free_port()
    team.run_weeks(1)
    for fault in ("blank_column", None):
        team.deliver(fault=fault)
        check(team.programme, datetime.now(UTC))
    line = [sys.executable, "-m", "evalcore.flows.cli", "console", "--port", str(port)]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert "The console is at" in server.stdout.readline()
            listening = [socket.laddr for socket in psutil.Process(server.pid).net_connections()]
            assert listening == [("127.0.0.1", port)]
            yield team, f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
        assert "cw_" not in server.communicate(timeout=30)[0] and server.returncode == 0


def assert_usable(page, name):
    assert page.evaluate(CUT_OFF) == []
    violations = Axe().run(page).response["violations"]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in violations] == [], name


def run_documented_sender(team, address):
    recipes = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[3] / "docs/operator.md").read_text(), re.DOTALL)
    recipe = next(recipe for recipe in recipes if "/api/gate" in recipe).replace("http://127.0.0.1:8420", address)
    line = ["sh", "-c", recipe.replace("./send", "cat")]
    return subprocess.run(line, cwd=team.folder, env={"PATH": os.environ["PATH"]}, capture_output=True, check=False)


def test_on_call_signs_in_finds_why_contact_is_paused_and_resumes_it_and_the_sender_gets_its_list(running, lacking):
    team, address = running
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium is not on PATH")
    token = json.loads(team.command("token", "create", "ana", "--role", "operator", "--json").stdout)["token"]
    (team.folder / "dialler.token").write_text(
        create_token(team.programme, datetime.now(UTC), "dialler", role="sender")[1]
    )
    refused = run_documented_sender(team, address)
    assert (refused.returncode, refused.stdout) == (22, b"")
    assert httpx.get(f"{address}/api/status?token={token}", trust_env=False).status_code == 401

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, requests, complaints = browser.new_page(viewport=PHONE), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"{address}/incident-1.html")
        assert_usable(page, "sign-in")
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()

        page.get_by_role("heading", name="Contact is paused").wait_for()
        resume = page.get_by_role("link", name="Resume incident 1")
        for needed in (page.locator(".hero").get_by_text("login_days is blank").first, resume):
            box = needed.bounding_box()
            assert box["y"] + box["height"] <= PHONE["height"]
        assert_usable(page, "incident")
        for name in ("index", "override", "approve"):
            page.goto(f"{address}/{name}.html?incident=1")
            assert_usable(page, name)
        page.goto(f"{address}/incident-1.html")
        resume.click()
        page.get_by_role("heading", name="Contact will open").wait_for()
        assert_usable(page, "resume")
        page.get_by_label("What went wrong").fill("The login export ran empty")
        page.get_by_label("What was done about it").fill("Ran it again")
        page.get_by_role("button", name="Resume incident 1").click()
        page.get_by_role("heading", name="Contact is open").wait_for()
        assert_usable(page, "resumed")
        assert page.locator("script").count() == 0 and page.evaluate("document.cookie") == ""
        browser.close()

    assert [url for url in requests if not url.startswith((address, "data:")) or token in url] == []
    assert [text for text in complaints if "Content Security Policy" in text] == []
    assert team.history().latest(Resume).by == "ana"
    sent = json.loads(run_documented_sender(team, address).stdout)["customers"]
    assert sent and tuple(sent) == gate(team.programme, datetime.now(UTC)).customers
