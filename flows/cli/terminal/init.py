"""What `init` prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.admin.init import Proposal


def proposal(proposed: Proposal) -> None:
    """Prints the columns that `init` chose, and what is left to edit."""
    screen, columns = Screen(), proposed.columns
    screen.item("", f"Wrote {proposed.path}.", style="bold", whole=True)
    dates, labels = proposed.dates, proposed.labels if proposed.has_labels else {}
    chosen: dict[str, Sequence[str | None]] = {
        "Batches": [f"{len(dates):,}, from {dates[0]} to {dates[-1]}" if len(dates) > 1 else None],
        "Schedule": [" on ".join(map(str, proposed.schedule.values())) if dates else None],
        "Batch date": [proposed.date_column],
        "Customer id": [columns.customer_id],
        "Score": [columns.score],
        "Model version": [columns.model_version],
        "Submitted list": [columns.listed],
        "Features as of": [columns.features_as_of],
        "Exclusions": columns.consents.columns,
        "Numeric": columns.numeric,
        "Categorical": columns.categorical,
        "Left out": [f"{unused.column} ({unused.reason})" for unused in columns.left_out],
        "Event's id": [str(labels.get("customer_id", ""))],
        "Event's time": [str(labels.get("occurred_at", ""))],
    }
    for label, names in chosen.items():
        if any(names):
            screen.item(f"  {label + ':':<16}", ", ".join(filter(None, names)))
    screen.heading("Before the first check")
    for place, sentence in enumerate(proposed.to_edit, 1):
        screen.item(f"  {place}. ", sentence)
    screen.heading()
    first = f"edit {proposed.path.name}, then run " if proposed.must_edit else ""
    screen.labelled("Next", first + proposed.next_command, whole=True)
