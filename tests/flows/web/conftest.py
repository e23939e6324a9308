import pytest

from tests.support.console import Console
from tests.support.desk import steady


@pytest.fixture
def console(desk, no_charts):
    """The console of a programme whose first list is out."""
    desk.set(batches={"model_version": "model"})
    desk.check(0, steady(0, rows=400).assign(model="v1"))
    console = Console(desk)
    with console.client:
        yield console


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr("evalcore.reports.pages.rendering.Drawings.svg", lambda *_: "")
