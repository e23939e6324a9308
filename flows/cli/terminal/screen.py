"""Writes to the terminal. Everything is text: neither markup nor control characters in it take effect."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcore.reports.text.verdicts import Headline, Mood
from evalcore.reports.text.words import printable
from evalcore.rules.records.facts import Command, Fact

_WIDEST = 100
_STYLES: dict[Mood, str] = {"good": "bold green", "warn": "bold yellow", "bad": "bold red", "plain": "bold"}


def bare_table(headings: Sequence[str], header_style: str = "table.header") -> Table:
    """No borders: names on the left, then figures aligned right."""
    table = Table(box=None, pad_edge=False, header_style=header_style)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right" if number else "left", overflow="fold")
    return table


class Screen:
    """Standard output, styled and wrapped where it is a terminal."""

    def __init__(self) -> None:
        self._console = Console(highlight=False)

    def headline(self, headline: Headline) -> None:
        """The verdict, in the colour of its mood."""
        self.item("", headline.text, style=_STYLES[headline.mood])

    def say(self, *sentences: Fact | str) -> None:
        """A paragraph for each sentence that is not empty."""
        for sentence in filter(None, sentences):
            self.item("", sentence)

    def heading(self, text: str = "") -> None:
        """A blank line, and the text if there is any."""
        self._console.print()
        if text:
            self.item("", text, style="bold")

    def item(
        self, label: str, text: Fact | Command | str, mood: Mood | None = None, *, style: str = "", whole: bool = False
    ) -> None:
        """A label with its text hanging beside it. Only a terminal gets wrapped lines, and never a `whole` one."""
        lead = Text(printable(label), _STYLES[mood] if mood else "dim")
        body = Text(printable(text), style)
        width = max(20, min(self._console.width, _WIDEST) - lead.cell_len)
        lines = [body] if whole or not self._console.is_terminal else body.wrap(self._console, width)
        for number, line in enumerate(lines):
            line.rstrip()
            self._console.print(Text.assemble(" " * lead.cell_len if number else lead, line), soft_wrap=True)

    def labelled(self, label: str, text: Fact | str, *, whole: bool = False) -> None:
        """One line of a block such as "Owner:  ana"."""
        self.item(f"{label + ':':<8}", text, whole=whole)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A table with no borders."""
        table = bare_table(headings, header_style="dim")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._console.print(table)

    def report(self, address: str) -> None:
        """The closing line, which says where the page is."""
        self.heading()
        self.labelled("Report", address, whole=True)
