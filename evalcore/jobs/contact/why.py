"""One customer from input to action. It stores and logs nothing, and no error of its quotes the id."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Events, customer_keys
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.contact.trace import Arm, Outcome, Place, Step, inputs_of, place_on, row_of, step_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.scorecards import Scorecard
from evalcore.store.files import Files
from evalcore.store.frozen import DamagedFile, thaw_outcomes

_SURROGATE = re.compile("[\ud800-\udfff]")  # stands for a byte of the command line that is not text


@dataclass(frozen=True, kw_only=True)
class Trace:
    """All that a programme knows of one customer, but for the sender's columns."""

    customer_id: str = field(repr=False)
    found: bool  # in any stored batch or list
    open: bool
    reasons: tuple[str, ...]  # why contact is closed
    batch: date  # the current batch date
    handed_out: bool  # the gate gives them to the sender now
    arm: Arm | None  # the arm that they keep, from their first release
    batches: tuple[Step, ...]  # those that have them, oldest first, and the current one
    inputs: dict[str, float | str | None]  # their features in the newest of those
    inputs_from: date | None
    events: tuple[datetime, ...] | None  # theirs in the label feed; None if it cannot be read
    contacts: tuple[datetime, ...] | None  # theirs in the contact log; None if there is none to read
    notes: tuple[str, ...]  # what could not be read


def why(programme: Programme, now: datetime, customer_id: str) -> Trace:
    """Traces the customer with exactly this id through every stored batch, and on to the gate's answer now."""
    customer_id = customer_id.strip()
    if not customer_id or _SURROGATE.search(customer_id):
        raise UsageError("Give a customer's id, as the batches have it.")
    config, key = programme.config, _key(customer_id)
    answer = gate(programme, now)
    with programme.store.read() as ledger:
        history, newcomers = ledger.history(), ledger.newcomers()
    places = {check.id: _place(programme, check, key) for check in history.checks}
    files = programme.store.files
    steps: list[Step] = []
    notes: list[str] = []
    newest: Check | None = None
    for batch_date, check in history.batches.items():
        batch, outcome = None, None
        try:
            if batch_date >= history.pruned_before:
                batch = stored_batch(files, check, [check.thresholds.column] if check.thresholds else [])
            if batch is not None and row_of(batch, key) is not None:
                newest = check
                outcome = _outcome(files, batch, key, history.scorecards.get(check.id))
        except DamagedFile as error:
            notes.append(str(error))
        step = replace(step_of(key, check, batch, history, places, config), outcome=outcome)
        if step.decision != "not_in_batch" or (batch_date == answer.batch and batch is not None):
            steps.append(step)
    if history.pruned_before > date.min:
        notes.append(f"The batches before {history.pruned_before} are pruned, so only their lists are known.")

    arms = assignments(history, newcomers)
    first = arms.firsts_of(as_keys([key]))
    arm: Arm | None = None
    if first.numbers[0] < len(arms.handovers):
        arm = "holdout" if first.held[0] else "contact"
    feed_key = _key(customer_id.lower()) if config.labels.ignore_case else key
    return Trace(
        customer_id=customer_id,
        found=arm is not None or any(step.decision != "not_in_batch" for step in steps),
        open=answer.open,
        reasons=answer.reasons,
        batch=answer.batch,
        handed_out=customer_id in answer.customers,
        arm=arm,
        batches=tuple(steps),
        inputs=_inputs(files, newest, key) if newest else {},
        inputs_from=newest.batch_date if newest else None,
        events=_times(programme.sources.labels, feed_key, notes),
        contacts=_times(programme.sources.contacts, key, notes) if config.contact_log else None,
        notes=tuple(notes),
    )


def _key(customer_id: str) -> int:
    return int(customer_keys([customer_id])[0])


def _place(programme: Programme, check: Check, key: int) -> Place | None:
    """Reads one list at a time, so that neither memory nor a transaction grows with their number."""
    with programme.store.read() as ledger:
        listing = ledger.listing_with(check.id, key)
    return place_on(listing, key) if listing else None


def _outcome(files: Files, batch: Batch, key: int, card: Scorecard | None) -> Outcome | None:
    if card is None:
        return None
    outcomes, row = thaw_outcomes(files, card.outcomes_digest), row_of(batch, key)
    if outcomes.excluded[row]:
        return "not_counted"
    return "churned" if outcomes.churned[row] else "stayed"


def _inputs(files: Files, check: Check, key: int) -> dict[str, float | str | None]:
    batch = stored_batch(files, check)
    row = None if batch is None else row_of(batch, key)
    return {} if batch is None or row is None else inputs_of(batch, row)


def _times(read: Callable[[], Events], key: int, notes: list[str]) -> tuple[datetime, ...] | None:
    """The times of the customer's rows in a log. If it cannot be read, `notes` gains the reason."""
    try:
        events = read()
    except ChurnwatchError as error:
        notes.append(str(error))
        return None
    return tuple(at.replace(tzinfo=UTC) for at in events.at[events.keys == key].tolist())
