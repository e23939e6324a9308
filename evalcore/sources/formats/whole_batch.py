"""Decides whether a batch in parts is whole, where no `_SUCCESS` that was written after them says so.

Nothing else proves it. But a writer at work leaves temporary files, gaps in its numbers and fresh parts, and one that
has died leaves less than it did for the batches before. The remedy for a false suspicion is always to write the marker.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from time import sleep

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError
from evalcore.sources.formats.places import DATE, UNFINISHED_FILE, Listing, Part, list_parts

_LEAST_QUIET = timedelta(seconds=5)  # after the newest part, however quickly the others came
_QUIET_GAPS = 3  # a slower writer must have been quiet for this many of its longest gaps between parts
_LONGEST_GAP = timedelta(minutes=10)  # parts further apart than this are from different runs
_LONGEST_WAIT = timedelta(seconds=30)  # a run waits this long for the quiet, and otherwise comes back later
_PRECEDENTS = 3  # the earlier batch dates that show what is usual
_LEAST_FALL = 0.05  # in bytes. Under it, a base that shrinks would often be taken for a missing part

_DATA_ENDING = r"\.(csv|tsv|psv|txt|gz|parquet|pq|xlsx)"
_TEMPORARY_NAME = re.compile(
    "|".join(
        (
            r"_(task_)?tmp\..*",  # Hive
            r"\.part-.*\.inprogress\..*",  # Flink
            r"\.distcp\.tmp\..*|\.azDownload-.*|__magic(_job-.*)?",  # DistCp, AzCopy and Hadoop's S3 committer
            rf"\..+{_DATA_ENDING}\.[0-9A-Za-z]{{6}}",  # rsync
            rf".+{_DATA_ENDING}\.(?!\d+$)[0-9A-Fa-f]{{8}}",  # the AWS command line. Eight digits are a date
        )
    )
)
# A number of more than five digits is a date or an id.
_NUMBERED_PART = re.compile(r"((?:.*[-_.])?(?:part|chunk|shard)[-_.]?)(\d{1,5})((?:\.[A-Za-z]\w*)*)")
_REMEDY = "Wait for its writer, or export it again. If it is whole, write a new, empty _SUCCESS file beside its parts."


def require_whole(config: Config, listing: Listing, batch_date: date) -> None:
    """Raises `NotDelivered` if parts of this date's batch may be missing. `listing` is that of `batches.path`.

    It may wait for up to half a minute. The caller must then see that the listing has not changed.
    """
    in_table = config.batches.date_column is not None and DATE not in (config.batches.path or "")
    own_parts = _named_for(listing.parts, batch_date) if in_table else listing.parts
    parts = own_parts or listing.parts  # any part of a table whose names hold no date may have rows of the batch
    if listing.is_one_file or all(part.sealed for part in parts):
        return
    signs = list(_temporary_files(listing, parts))
    if own_parts:
        signs += _gaps(listing, own_parts)
        if in_table or DATE in (config.batches.path or ""):
            signs += _shortfalls(config, own_parts, list(_earlier_batches(config, listing, batch_date)))
        else:
            signs += _leftovers(config, own_parts)
    if signs:
        raise NotDelivered(f"{listing.name} may not be whole: {signs[0]}. {_REMEDY}")
    _await_quiet(listing, parts)


def _named_for(parts: Sequence[Part], day: date) -> Sequence[Part]:
    """The parts whose path holds this date."""
    digits = "[-_/]?".join(day.isoformat().split("-"))
    forms = rf"(?<!\d){digits}(?!\d)|year={day.year}/month=0?{day.month}/day=0?{day.day}/"
    return [part for part in parts if re.search(forms, part.name, re.IGNORECASE)]


def _temporary_files(listing: Listing, parts: Sequence[Part]) -> Iterator[str]:
    """These are hidden, or do not fit a glob, so they are not among the parts."""
    folders = {part.path.rpartition("/")[0] for part in parts}
    for path in listing.neighbours:
        folder, _, name = path.rpartition("/")
        unfinished_data = UNFINISHED_FILE.search(name) and re.search(_DATA_ENDING, name)
        if folder in folders and (unfinished_data or _TEMPORARY_NAME.fullmatch(name)):
            yield f"it has the temporary file {name}"


def _gaps(listing: Listing, parts: Sequence[Part]) -> Iterator[str]:
    """Parts are numbered from 0 or 1. In a partition they may not be, since Dask numbers them over the whole table."""
    present = set(listing.neighbours)
    for part in parts:
        folder, _, name = part.path.rpartition("/")
        numbered = _NUMBERED_PART.fullmatch(name)
        if numbered is None or "=" in folder.rpartition("/")[2]:
            continue
        start, digits, ending = numbered.groups()
        before = int(digits) - 1
        spellings = {f"{folder}/{start}{before:0{width}}{ending}" for width in (1, len(digits))}
        if before > 0 and spellings.isdisjoint(present):
            yield f"it has {part.name}, but no part {before}"


def _leftovers(config: Config, parts: Sequence[Part]) -> Iterator[str]:
    """A folder that is overwritten part by part holds some of the last batch until its writer is through."""
    written = sorted((part.modified, part.name) for part in parts if part.modified)
    if written and written[-1][0] - written[0][0] > timedelta(days=config.schedule.period_days / 2):
        yield f"{written[0][1]} is much older than {written[-1][1]}, so it may be left from an earlier batch"


def _earlier_batches(config: Config, listing: Listing, batch_date: date) -> Iterator[Sequence[Part]]:
    """The parts of the batches just before this one that are still there, newest first."""
    location = config.batches.path or ""
    for back in range(1, _PRECEDENTS + 1):
        day = config.schedule.after(batch_date, -back)
        parts: Sequence[Part] = ()
        if DATE in location:
            with suppress(SourceError):  # one that is gone or unfinished shows nothing
                parts = list_parts(
                    config, config.batches.dated(location, day), section="batches", success_file=False
                ).parts
        else:
            parts = _named_for(listing.parts, day)
        if parts:
            yield parts


def _shortfalls(config: Config, parts: Sequence[Part], earlier: Sequence[Sequence[Part]]) -> Iterator[str]:
    """What earlier batches had and this one lacks: a marker, or some of its parts."""
    marked = [batch for batch in earlier if all(part.vouched for part in batch)]
    awaited = config.batches.success_file is None and 2 * len(marked) > len(earlier)
    if awaited and not all(part.vouched for part in parts):
        yield "earlier batches have a _SUCCESS file, and this one has none"
    comparable = []
    for batch in earlier:
        comparable.append(batch)
        if all(part.sealed for part in batch):  # it is known to be whole, so older sizes no longer count
            break
    if comparable:
        usual = sorted(comparable, key=_size)[len(comparable) // 2]
        half_a_part = 0.5 / len(usual)
        fall = 1 - _size(parts) / max(1, _size(usual))
        if len(parts) < len(usual) and fall >= max(_LEAST_FALL, half_a_part):
            yield f"it has {len(parts):,} of the usual {len(usual):,} parts, and {fall:.0%} fewer bytes"


def _size(parts: Sequence[Part]) -> int:
    return sum(part.size for part in parts)


def _await_quiet(listing: Listing, parts: Sequence[Part]) -> None:
    """Returns once the next part would be overdue, by the pace at which these came."""
    newest_first = sorted((part.modified for part in parts if part.modified), reverse=True)
    if not newest_first:
        return
    quiet = _LEAST_QUIET
    for later, earlier in pairwise(newest_first):
        if later - earlier > _LONGEST_GAP:
            break
        quiet = max(quiet, _QUIET_GAPS * (later - earlier))
    age = max(timedelta(0), datetime.now(UTC) - newest_first[0])  # the filesystem's clock may be ahead
    if quiet - age > _LONGEST_WAIT:
        raise NotDelivered(
            f"{listing.name} may not be whole: its newest part is {age.total_seconds():.0f} seconds old, and at its "
            f"writer's pace another could follow for {quiet.total_seconds():.0f} seconds. {_REMEDY}"
        )
    sleep(max(0, (quiet - age).total_seconds()))
