"""The pages in headless Chromium, as a reader with no network gets them."""

import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 390, "height": 664}, {"width": 1280, "height": 720}
KINDS = (
    "index",
    "incident-1",
    "batch-2026-01-04",
    "comparison-*",
    "threshold",
    "effect",
    "replay",
    "runbook",
    "drift-*",
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CUT_OFF = """() => [
    ...[document.documentElement, ...document.querySelectorAll('.table, pre, .strip li > *')]
        .filter(each => each.scrollWidth > each.clientWidth + 1),
    ...[...document.querySelectorAll('svg text')].filter(each => {
        const text = each.getBoundingClientRect(), figure = each.closest('figure').getBoundingClientRect();
        return text.left < figure.left || text.right > figure.right;
    }),
].map(each => each.textContent.slice(0, 60))"""


@pytest.fixture(scope="module")
def opened(lacking):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        @contextmanager
        def visit(path, viewport, **options):
            """On leaving, the page must have asked for nothing, and raised nothing."""
            with browser.new_context(viewport=viewport, offline=True, **options) as context:
                page, requests, troubles = context.new_page(), [], []
                page.on("request", lambda request: requests.append(request.url))
                page.on("pageerror", lambda error: troubles.append(error))
                page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
                page.goto(path.as_uri())
                yield page
                assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
                assert not troubles

        yield visit
        browser.close()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("viewport", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")], ids=["phone", "desktop"])
def test_a_page_fits_its_screen_and_has_no_serious_accessibility_fault(site, opened, kind, viewport, scheme):
    with opened(next(site.folder.glob(f"{kind}.html")), viewport, color_scheme=scheme) as page:
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate(CUT_OFF) == []
        found = Axe().run(page).response["violations"]
        grave = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in grave] == []


@pytest.mark.parametrize("name", ["index.html", "incident-1.html"])
def test_a_phones_first_screen_has_all_that_on_call_needs_without_javascript(site, opened, name):
    with opened(site.paused / name, PHONE, java_script_enabled=False) as page:
        for words in ("Contact is paused", "login_days is blank", "churnwatch check", "Since", "Owner", "Page made"):
            box = page.locator(".hero").get_by_text(words).first.bounding_box()
            assert box["y"] + box["height"] <= PHONE["height"], words
        assert page.locator("figure svg[role=img][aria-label]").first.is_visible()


def test_the_three_answers_fit_a_phones_first_two_screens(site, opened):
    for folder in (site.paused, site.folder):
        with opened(folder / "index.html", PHONE, java_script_enabled=False) as page:
            box = page.locator(".answer", has_text="Is the programme paying?").bounding_box()
            assert box["y"] + box["height"] <= 2 * 844


def test_the_drift_page_draws_each_column_across_a_phone_without_javascript(site, opened):
    with opened(next(site.folder.glob("drift-*.html")), PHONE, java_script_enabled=False) as page:
        widths = [chart.bounding_box()["width"] for chart in page.locator("figure svg").all()]
        assert len(widths) == 3 and min(widths) > 300


def test_labels_in_a_chart_are_text_large_enough_to_read(site, opened):
    with opened(site.folder / "batch-2026-01-04.html", PHONE) as page:
        box = page.locator("svg text", has_text="基础套餐").bounding_box()
        assert box["width"] >= 4 * 10 and box["height"] >= 10
        assert page.locator("svg text", has_text="</script><b>x").is_visible()
        assert page.locator("svg text", has_text="$x^2$").is_visible()


def test_charts_follow_the_colour_scheme_and_print_light(site, opened):
    stroke = "getComputedStyle(document.querySelector('svg .main.line path')).stroke"
    with opened(site.folder / "index.html", DESKTOP) as page:
        light = page.evaluate(stroke)
        page.emulate_media(color_scheme="dark")
        dark = page.evaluate(stroke)
        page.emulate_media(media="print")
        assert page.evaluate(stroke) == light != dark


def test_the_drill_down_works_offline_and_keeps_markup_as_text(site, opened):
    with opened(next(site.folder.glob("evidently-*.html")), PHONE) as page:
        page.get_by_text("This batch (current) against the batches of 2026-01-04").nth(2).wait_for()
        assert page.get_by_text(re.compile("detected|drift score", re.IGNORECASE)).count() == 0
        page.locator("svg text", has_text="‹/script›‹b›x").first.wait_for(state="attached")
        assert page.locator(".nsewdrag").first.bounding_box()["width"] > 180
        assert "<img src=x onerror=alert(1)>" in page.locator("header").first.inner_text()
        assert page.get_by_text("Index binned").count() == 0
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
