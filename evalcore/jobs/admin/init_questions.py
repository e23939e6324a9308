"""What `init` could not tell from the samples, as sentences for the config's first lines and the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from zoneinfo import ZoneInfo

from evalcore.rules.unreadable import for_error
from evalcore.sources.cadence import Cadence, cadence_of, schedule_advice
from evalcore.sources.formats.places import DATE
from evalcore.sources.proposals.batches import ProposedBatches
from evalcore.sources.proposals.columns import Consents, ProposedColumns
from evalcore.sources.proposals.labels import ProposedLabels
from evalcore.sources.proposals.profiles import Keys

_MOST_NAMED = 5  # of the columns that could have a role
_FEW_MISSING = 0.1  # of the dates that are due: holidays and outages
_DAY_OR_MONTH_FIRST = 'is empty, since the dates do not show their order. Set it as in "%d/%m/%Y" or "%m/%d/%Y".'


def questions(batches: ProposedBatches | None, labels: ProposedLabels | None, zone: str) -> Iterator[str]:
    """What only the user can know, the most pressing first. A proposal is None if no sample of it was given."""
    if batches is None:
        yield "[batches], [schedule] and [features]: name your scores, when they come, and their columns."
    else:
        if batches.columns.customer_id is None:
            yield "batches.customer_id: no column of the sample looks like a customer id. Name it."
        yield from _about_the_score(batches.columns)
        yield from _about_consent(batches.columns.consents)
        yield from _about_dates(batches)
        yield from _about_the_marker(batches.keys, "batches")
        if batches.in_parts and "success_file" not in batches.keys:
            yield (
                "batches.success_file: have the job that writes the parts end with an empty file named _SUCCESS, and "
                "set this to true. Until then, whether a batch is whole is judged by its files' names, sizes and times."
            )
    if labels is None:
        yield "[labels]: name your log of cancellations, its columns, and the file with the last day that it covers."
    else:
        yield from _about_the_marker(labels.keys, "labels")
        yield from _about_labels(labels, several_batches=batches is not None and len(batches.dates) > 1)
    if batches is not None:
        yield from _about_unfilled_roles(batches.columns)
    yield "[economics] and contact.threshold hold example figures. Put in your own."
    yield f"owner, and timezone if your days are not those of {zone}."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _about_the_score(columns: ProposedColumns) -> Iterator[str]:
    others = _listed(name for name in columns.scores if name != columns.score)
    if columns.confidence:
        yield (
            "batches.score is empty, and nothing runs until you name the probability of churn. "
            f"{columns.confidence!r} is never under 0.5, so it may be the confidence in the predicted class. "
            "Export the probability of churn itself."
        )
    elif columns.rank_threshold is not None and columns.score is None:
        yield (
            "batches.score is empty, and nothing runs until you name a column in which higher is riskier. "
            f"The names do not settle it: {others}. If 1 is the riskiest, export its negative."
        )
    elif columns.rank_threshold is not None:
        yield f"batches.score: {columns.score!r} is no probability, so it is a rank. Confirm that higher is riskier."
    elif columns.score is None and others:
        yield (
            "batches.score is empty, and nothing runs until you name the probability of churn (not of staying). "
            f"The names do not settle it: {others}."
        )
    elif columns.score is None:
        yield "batches.score: no column of the sample looks like a churn score. Add or name it."
    elif others:
        yield (
            f"batches.score: {columns.score!r} was chosen over {others}. Confirm that it is the probability of churn."
        )


def _about_unfilled_roles(columns: ProposedColumns) -> Iterator[str]:
    """The safeguards that stay off because no column is named in a way that `init` knows."""
    if not columns.consents.columns:
        question = "[contact.exclude]: no opt-out is honoured until you name a do-not-contact column or a list of ids."
        flags = _listed(columns.spare_flags[:_MOST_NAMED])
        yield f"{question} Columns of yes and no include {flags}." if flags else question
    if columns.model_version is None and columns.spare_constants:
        yield (
            "batches.model_version: name the column that says which model scored, or a new model needs no approval. "
            f"It could be {_listed(columns.spare_constants[:_MOST_NAMED])}."
        )


def _about_consent(consents: Consents) -> Iterator[str]:
    if not consents.settled:
        yield (
            "contact.exclude.column is empty, and nothing runs until you say who may not be contacted. These columns "
            f"seem to bear on it: {_listed(consents.columns)}. Name one yes/no column that sums them up, or remove "
            "[contact.exclude] if they do not."
        )
        return
    for name in consents.refusals:
        yield f"[contact.exclude]: nobody with a yes in {name!r} is listed. Confirm that a yes forbids contact."
    for name in consents.permissions:
        yield f"[contact.exclude]: only those with a yes in {name!r} are listed. Confirm that a yes allows contact."


def _about_dates(batches: ProposedBatches) -> Iterator[str]:
    empty = "batches.date_column is empty, and nothing runs until you name the column of batch dates."
    cadence = cadence_of(batches.dates)
    if batches.rival_date_columns:
        yield f"{empty} It could be {_listed(batches.rival_date_columns)}. Then set [schedule] to its days."
    elif batches.date_column is None and (batches.ids_repeat or batches.path is None):
        yield f"{empty} No column of the sample divides it into batches that have each customer once."
    elif batches.date_column and not batches.dates:
        yield f"batches.date_format {_DAY_OR_MONTH_FIRST} Then set [schedule] to those days."
    elif not batches.dates and DATE not in (batches.path or ""):
        yield (
            "batches.path names one batch, to be overwritten each time: set [schedule] to when. To keep and backfill "
            "past batches, name each by its date, as in scores_2026-09-06.csv, and write {date} in its place. "
            'For a name such as scores_06-09-2026.csv, also set date_in_path = "%d-%m-%Y".'
        )
    elif cadence is None:
        latest = ", ".join(f"{day:%a} {day}" for day in batches.dates[-3:])
        yield f"schedule.every is empty, since dates such as {latest} follow none. {schedule_advice(batches.dates)}"
    elif len(batches.dates) == 1:
        yield f"[schedule]: the one batch is of a {batches.dates[0]:%A}, so batches are taken to be weekly. Confirm it."
    else:
        yield from _about_gaps(batches.dates, cadence)


def _about_gaps(dates: Sequence[date], cadence: Cadence) -> Iterator[str]:
    """Batches that come on working days or every other week fit a schedule that expects more of them."""
    schedule = cadence.in_zone(ZoneInfo("UTC"))
    due = schedule.between(dates[0], dates[-1])
    missing = sorted(set(due) - set(dates))
    if len(missing) > _FEW_MISSING * len(due):
        yield (
            f"[schedule]: batches are due {schedule.batch_days}, but {len(missing):,} of those {len(due):,} dates have "
            f"none, such as {missing[-1]:%A} {missing[-1]}. On such a date contact closes, and an alert follows."
        )


def _about_the_marker(keys: Keys, section: str) -> Iterator[str]:
    if keys.get("success_file") == "":
        yield (
            f"{section}.success_file is empty, since some parts have no _SUCCESS file that is as new as they are. "
            "Set it to true if their writer is still at work, or to false if it leaves none."
        )


def _about_labels(labels: ProposedLabels, *, several_batches: bool) -> Iterator[str]:
    """A batch holds nobody who cancelled before it, so one batch alone may rightly share no id with the log."""
    if labels.customer_id is None:
        yield "labels.customer_id is empty: no column of the log looks like a customer id. Name it."
    elif not labels.shares_ids and (several_batches or labels.churn_is != "event"):
        yield (
            f"labels.customer_id: {labels.customer_id!r} has none of the batches' ids. Confirm that it is the one, and "
            "that both spell ids alike, down to leading zeros."
        )
    if labels.occurred_at is None:
        choices = f"It could be {_listed(labels.times)}." if labels.times else "No column of the log holds times."
        yield f"labels.occurred_at is empty, and nothing runs until you name the time of the event. {choices}"
    if labels.format_in_doubt:
        yield f"labels.date_format {_DAY_OR_MONTH_FIRST}"
    elif labels.unreadable:
        yield f"labels.occurred_at: some times cannot be read yet. {for_error(labels.unreadable)}"
    if labels.churn_is is None:
        yield (
            'labels.churn_is is empty, and nothing runs until you set it: "event" if the rows are cancellations, '
            'or "no_event" if they are purchases or visits.'
        )
    else:
        rows = "a cancellation" if labels.churn_is == "event" else "a purchase or visit, and churn is having none"
        yield f"labels.churn_is: each row that has a time is taken for {rows}. Confirm it."
    yield "labels.complete_through: the log is taken to be whole up to 2 days before its newest event. Confirm it."
