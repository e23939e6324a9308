"""What `init` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.admin.init import Proposal


def proposal(proposed: Proposal) -> None:
    """Prints the columns that `init` chose, and what is left to edit."""
    screen, columns = Screen(), proposed.columns
    screen.item("", f"Wrote {proposed.path}.", style="bold", whole=True)
    chosen = {
        "Customer id": [columns.customer_id],
        "Score": [columns.score],
        "Model version": [columns.model_version],
        "Submitted list": [columns.listed],
        "Features as of": [columns.features_as_of],
        "Numeric": columns.numeric,
        "Categorical": columns.categorical,
        "Left out": [f"{unused.column} ({unused.reason})" for unused in columns.left_out],
    }
    for label, names in chosen.items():
        if any(names):
            screen.item(f"  {label + ':':<16}", ", ".join(filter(None, names)))
    screen.heading("Before the first check")
    for place, sentence in enumerate(proposed.to_edit, 1):
        screen.item(f"  {place}. ", sentence)
    screen.heading()
    screen.labelled("Next", "churnwatch check", whole=True)
