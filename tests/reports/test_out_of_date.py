"""A stored page is green only while it is known to hold."""

import shutil
from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright

from evalcore.errors import ChurnwatchError, StoreError
from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.report import render_pages
from evalcore.reports.pages.rendering import Drawings
from evalcore.store.ledger import Ledger
from tests.support.desk import Desk, customers, sunday

GREEN = "rgb(20, 108, 58)"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(lacking):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        yield browser


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(Drawings, "svg", lambda *_: "")
    return Desk(tmp_path)


@contextmanager
def opened(browser, desk, at, name="index.html", **options):
    with browser.new_context(viewport={"width": 390, "height": 664}, offline=True, **options) as context:
        page = context.new_page()
        if at:
            page.clock.install(time=at)
        page.goto((desk.folder / "state" / "reports" / name).as_uri())
        yield page


def is_green(page):
    edge = page.locator(".hero").evaluate("hero => getComputedStyle(hero).borderLeftColor")
    return GREEN in (edge, page.locator("h1 .sign").evaluate("sign => getComputedStyle(sign).backgroundColor"))


def notice(page):
    return page.locator("#expiry").inner_text() if page.locator("#expiry").is_visible() else ""


def test_a_page_that_is_left_open_goes_out_of_date_with_its_permit(browser, desk):
    desk.check(0, customers(0, 400))
    with opened(browser, desk, desk.at(1, hour=0) - timedelta(minutes=1)) as page:
        assert is_green(page) and not notice(page)
        assert f"until Sun {sunday(1)} 00:00" in page.locator("h1").inner_text()
        page.clock.fast_forward("02:00")
        assert not is_green(page) and notice(page).startswith("This page is out of date.")
    with opened(browser, desk, None, java_script_enabled=False) as page:
        assert not is_green(page) and notice(page) == f"Out of date after Sun {sunday(1)} 00:00."


@pytest.mark.parametrize("name", ["index.html", "incident-1.html"])
def test_a_page_goes_out_of_date_with_an_override(browser, desk, name):
    desk.check(0, customers(0, 400).assign(score=0.5))
    decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="r", days=1)
    for hour, is_late in [(6, False), (8, True)]:
        with opened(browser, desk, desk.at(0, 1, hour), name) as page:
            assert bool(notice(page)) == is_late


def test_after_a_check_that_found_no_batch_the_page_says_that_contact_is_closed(browser, desk):
    desk.check(0, customers(0, 400))
    with pytest.raises(ChurnwatchError):
        desk.check(1, hour=13)
    with opened(browser, desk, desk.at(1, hour=14)) as page:
        assert "Contact is closed" in page.locator("h1").inner_text() and not notice(page)


@pytest.mark.parametrize("fault", ["file", "ledger"])
def test_a_check_that_cannot_finish_leaves_no_page_green_until_the_next_run(browser, desk, monkeypatch, fault):
    def unreadable(*_, **__):
        raise StoreError("The ledger is damaged.")

    desk.check(0, customers(0, 400))
    with monkeypatch.context() as patch:
        if fault == "file":
            (desk.folder / f"scores_{sunday(0)}.csv").unlink()
        else:
            for load in ("history", "checks", "for_gate"):
                patch.setattr(Ledger, load, unreadable)
        with pytest.raises(ChurnwatchError):
            desk.check(0, hour=7)
    with opened(browser, desk, desk.at(0, hour=8)) as page:
        assert not is_green(page) and "a check could not finish" in notice(page)
    render_pages(desk.programme, desk.at(0, hour=9))
    with opened(browser, desk, desk.at(0, hour=10)) as page:
        assert is_green(page) and not notice(page)
