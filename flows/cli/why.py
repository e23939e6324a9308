"""The command that traces one customer."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from evalcore.reports.text.words import printable
from evalcore.rules.schedule import Schedule

from .common import now, print_json, programme_at
from .options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from evalcore.jobs.contact.why import Trace

_MOST_TIMES = 10


def why(
    customer_id: Annotated[str, typer.Argument(metavar="ID", help="The customer's id, as the batches have it.")],
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Trace one customer: scores, lists, arm, contacts and outcomes.

    It says why they were listed or not in each batch, and whether the gate hands them out now. It stores nothing.

    \b
    Example:
      churnwatch why C0001234
    """
    from evalcore.jobs.contact.why import why as run

    with programme_at(config) as programme:
        trace = run(programme, now(), customer_id)
        if as_json:
            print_json(trace)
        else:
            print(*map(printable, _lines(trace, programme.schedule)), sep="\n")


def _lines(trace: "Trace", schedule: Schedule) -> Iterator[str]:
    from evalcore.reports.text.why import told

    yield f"{trace.customer_id}: {_standing(trace)}"
    if trace.found:
        for step in trace.batches:
            yield f"  {step.batch}  {told(step, schedule)}"
    if trace.inputs:
        cells = [f"{name} {_cell(value)}" for name, value in trace.inputs.items()]
        yield f"Inputs on {trace.inputs_from}: {', '.join(cells)}."
    if trace.contacts is not None:
        yield f"In the contact log: {_times(trace.contacts, schedule)}."
    if trace.events is not None:
        yield f"In the label feed: {_times(trace.events, schedule)}."
    yield from trace.notes


def _standing(trace: "Trace") -> str:
    if not trace.found:
        return "in no stored batch. Ids are text, so letter case and leading zeros count."
    if trace.handed_out:
        return "the gate hands them out now."
    if trace.arm == "holdout":
        return "a holdout, whom the gate never hands out."
    if not trace.open:
        return f"not handed out, as contact is closed. {' '.join(trace.reasons)}"
    current = trace.batches[-1] if trace.batches and trace.batches[-1].batch == trace.batch else None
    if current and current.decision == "listed" and not current.withdrawn_for:
        return "listed, but withheld by the cap or the cooldown as they are now."
    return "not handed out now."


def _cell(value: float | str | None) -> str:
    if value is None:
        return "blank"
    return value if isinstance(value, str) else f"{value:.10g}"


def _times(times: Sequence[datetime], schedule: Schedule) -> str:
    shown = [f"{at.astimezone(schedule.zone):%Y-%m-%d %H:%M}" for at in times[-_MOST_TIMES:]]
    if len(times) > _MOST_TIMES:
        shown.insert(0, f"{len(times) - _MOST_TIMES:,} earlier")
    return ", ".join(shown) or "nothing"
