"""The manual against the product."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from evalcore.rules.triggers.catalogue import BY_CODE
from tests.support import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorials_commands_run_as_written(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=activated, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "churnwatch: " not in done.stderr, done.stdout + done.stderr
    assert "The sender would stop here." in done.stdout
    assert 100 < len((tmp_path / "tutorial/list.csv").read_text().splitlines()) < 200
    assert (tmp_path / "tutorial/state/reports/index.html").exists()


@pytest.mark.parametrize("page", [reference.PAGE, reference.RUNBOOK], ids=lambda page: page.name)
def test_the_generated_tables_and_entries_are_up_to_date(page):
    text = page.read_text()
    assert text == reference.brought_up_to_date(text), "run `python -m tests.support.reference`"


def test_the_reference_names_every_variable():
    source = "".join(path.read_text() for folder in ("evalcore", "flows") for path in (ROOT / folder).rglob("*.py"))
    names = set(re.findall(r"CHURNWATCH_\w+", source))
    assert len(names) > 5 and [name for name in names if f"`{name}`" not in reference.PAGE.read_text()] == []


def test_the_runbook_has_an_entry_for_each_rule():
    assert set(re.findall(r"^### (\w+)$", reference.RUNBOOK.read_text(), re.MULTILINE)) == set(BY_CODE)


def test_the_architecture_places_every_package_and_no_other():
    packages = {f"{path.parent.relative_to(ROOT)}/" for path in (ROOT / "evalcore").rglob("__init__.py")}
    page = (ROOT / "docs/architecture.md").read_text()
    assert set(re.findall(r"^\| `(evalcore/[\w/]*)` \|", page, re.MULTILINE)) == packages


def test_no_link_is_dead_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {name}#{anchor}"
    assert all(f"({page.relative_to(ROOT)})" in PAGES[0].read_text() for page in PAGES[1:])
