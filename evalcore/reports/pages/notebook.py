"""A backtest's first page, and all of its pages as one frame in a notebook's cell."""

import base64
import gzip
import html
import json
from collections.abc import Mapping
from dataclasses import dataclass

from evalcore.reports.pages.index import IndexView
from evalcore.reports.pages.names import INDEX
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Scorecard

# The pages link to each other by file name, and a cell has no files. So they travel packed, and a link swaps one in.
_FOLLOW_LINKS = """<script>
const packed = Uint8Array.from(atob("PACKED"), letter => letter.charCodeAt(0));
const pages = new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
document.addEventListener("click", async event => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  const [name, anchor] = (link.getAttribute("href") ?? link.getAttribute("xlink:href") ?? "").split("#");
  const page = (await pages)[name];
  if (page) {
    document.documentElement.innerHTML = page;
    window.scrollTo(0, 0);
  }
  document.getElementById(anchor)?.scrollIntoView();
});
</script>"""


@dataclass(frozen=True)
class BacktestView:
    """What stands in for the index, since a backtest has no gate to tell of."""

    index: IndexView  # for its charts
    batches: tuple[tuple[Check, Scorecard | None], ...]  # newest first
    problems: tuple[str, ...]


def backtest_view(index: IndexView, history: History, problems: tuple[str, ...]) -> BacktestView:
    """The first page of a backtest with this history."""
    batches = [(check, history.scorecards.get(check.id)) for check in history.batches.values()]
    return BacktestView(index, tuple(reversed(batches)), problems)


def notebook_view(pages: Mapping[str, str]) -> str:
    """HTML that shows the index, from which the other `pages` can be reached. Its frame keeps their styles apart."""
    packed = base64.b64encode(gzip.compress(json.dumps(dict(pages)).encode(), mtime=0)).decode()
    document = html.escape(pages[INDEX] + _FOLLOW_LINKS.replace("PACKED", packed))
    style = "width: 100%; height: 720px; border: 0"
    return f'<iframe title="churnwatch" sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'
