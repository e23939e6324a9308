"""The frozen files of stored checks: reading them, and making damaged outcomes again."""

from collections.abc import Collection
from datetime import date

from evalcore.jobs.monitor.weighing import arms_to_weigh
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Events
from evalcore.rules.labels.outcomes import in_window, outcomes_of
from evalcore.rules.records.checks import Check
from evalcore.store.files import Files
from evalcore.store.frozen import DamagedFile, freeze_outcomes, is_whole, lost_marker, thaw_batch, thaw_outcomes


def stored_batch(
    files: Files, check: Check, columns: Collection[str] | None = None, *, head: bool = False, ids: bool = True
) -> Batch | None:
    """The check's frozen batch, or None if a person has marked it as lost."""
    try:
        return thaw_batch(files, check.data_digest, columns, head=head, ids=ids)
    except DamagedFile as error:
        marker = lost_marker(check.data_digest)
        if files.exists(marker):
            return None
        raise DamagedFile(
            f"The batch of {check.batch_date} cannot be read. {error} "
            f"If it is gone for good, create an empty file {files.location(marker)} to go on without it."
        ) from None


def mend_outcomes(programme: Programme, batch_dates: Collection[date], labels: Events) -> None:
    """Writes damaged outcome files again, wherever the label feed still gives the very same outcomes."""
    config, files = programme.config, programme.store.files
    with programme.store.read() as ledger:
        history, newcomers = ledger.history(), ledger.newcomers()
    for batch_date, check in history.batches.items():
        card = history.scorecards.get(check.id)
        if not card or batch_date not in batch_dates or batch_date < history.pruned_before:
            continue
        if is_whole(thaw_outcomes, files, card.outcomes_digest):
            continue
        batch = stored_batch(files, check, ())
        if batch is None:
            continue
        events = in_window(labels, batch_date, card.days, config)
        outcomes = outcomes_of(batch, events, arms_to_weigh(config, history, newcomers), batch_date, card.days, config)
        if outcomes.digest() == card.outcomes_digest:
            with programme.store.write():
                freeze_outcomes(files, outcomes, card.outcomes_digest)
