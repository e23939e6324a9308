"""The manual against the product."""

import os
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest

from evalcore.rules.triggers.catalogue import TRIGGERS
from tests.support import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(script, folder):
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=activated, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "churnwatch: " not in done.stderr, done.stdout + done.stderr
    return done.stdout


def dead_links(markdown, page):
    """The links whose file or heading is not there. `page` is the file that they are relative to."""
    dead = []
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", markdown):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(f"{name}#{anchor}")
    return dead


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_tutorials_commands_run_as_written(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = run("".join(shell_blocks("docs/tutorial.md")), tmp_path)
    assert "The sender would stop here." in printed
    assert 100 < len((tmp_path / "tutorial/list.csv").read_text().splitlines()) < 200
    assert (tmp_path / "tutorial/state/reports/index.html").exists()


def test_the_readme_leads_from_two_files_to_a_report(tmp_path):
    days = [date(2026, 1, 8) + timedelta(weeks=week) for week in range(3)]
    scores = [(f"A{n}", day, (n + week) / 310) for week, day in enumerate(days) for n in range(300)]
    pd.DataFrame(scores, columns=["Account", "Scored on", "P(churn)"]).to_csv(tmp_path / "scores.csv", index=False)
    events = [(f"A{299 - n}", days[-1] + timedelta(days=n)) for n in range(60)]
    pd.DataFrame(events, columns=["Account", "Cancelled at"]).to_csv(tmp_path / "cancellations.csv", index=False)
    (script,) = [block for block in shell_blocks("README.md") if "churnwatch init" in block]
    assert "Scored 3 batches" in run(script, tmp_path)
    assert (tmp_path / "state/reports/index.html").exists()


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_the_generated_tables_are_up_to_date(page):
    text = page.read_text()
    assert text == reference.brought_up_to_date(text), "run `python -m tests.support.reference`"


def test_the_reference_names_every_variable():
    source = "".join(path.read_text() for folder in ("evalcore", "flows") for path in (ROOT / folder).rglob("*.py"))
    names = set(re.findall(r"CHURNWATCH_\w+", source))
    assert len(names) > 5 and names <= set(re.findall(r"CHURNWATCH_\w+", (ROOT / "docs/reference.md").read_text()))


def test_the_architecture_places_every_layer_and_no_other():
    layers = {f"{path.parent.relative_to(ROOT)}/" for path in (ROOT / "evalcore").glob("*/__init__.py")}
    page = (ROOT / "docs/architecture.md").read_text()
    assert set(re.findall(r"^\| `(evalcore/[\w/]*)` \|", page, re.MULTILINE)) == layers


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_anchor_and_picture_of_a_page_is_there(page):
    text = page.read_text()
    assert dead_links(text, page) == []
    assert all((page.parent / picture).exists() for picture in re.findall(r'<img src="([^"]+)"', text))


def test_the_runbook_links_only_to_sections_of_the_manual():
    assert dead_links(" ".join(trigger.guide for trigger in TRIGGERS), ROOT / "docs/on-call.md") == []


def test_every_page_that_the_code_names_is_there():
    files = [ROOT / "prefect.yaml", *(ROOT / "templates").glob("*.*")]
    for folder in ("evalcore", "flows", "benchmarks", "examples", "tests"):
        files += (ROOT / folder).rglob("*.py")
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []
