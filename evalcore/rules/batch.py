"""A batch of scored customers, and dated events about customers, as typed arrays."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from evalcore.config.scores import SCORE_RANGES, ScoreKind
from evalcore.digest import digest
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.facts import Fact
from evalcore.rules.siphash import hash_texts
from evalcore.stats.arrays import Bools, Floats, Ints, Keys

if TYPE_CHECKING:
    import pyarrow as pa

Instants = NDArray[np.datetime64]  # microseconds, UTC
NOBODY: Keys = np.empty(0, np.uint64)


def customer_keys(ids: "pa.Array | Sequence[str]") -> Keys:
    """A 64-bit hash of each id. The ledger stores these keys, so the function can never change."""
    import pyarrow as pa

    return hash_texts(ids if isinstance(ids, pa.Array) else pa.array(ids, pa.large_string()), b"churnwatch-key-1")


def blank_key() -> np.uint64:
    """The key of a row with no id."""
    return np.uint64(customer_keys([""])[0])


def tally(codes: NDArray[np.int32], kinds: int) -> Ints:
    """How often each code from 0 to `kinds - 1` occurs. A code of -1 is not counted."""
    counts = np.zeros(kinds + 1, np.intp)
    step = max(kinds, 2**16)  # NumPy would first copy all the codes, at twice their size
    for first in range(0, len(codes), step):
        counts += np.bincount(np.add(codes[first : first + step], 1, dtype=np.intp), minlength=kinds + 1)
    return counts[1:]


@dataclass(frozen=True)
class Categories:
    """A column of categories, as its distinct labels and one code for each row."""

    labels: tuple[str, ...]  # sorted, and each occurs in the whole column
    codes: NDArray[np.int32]  # an index into `labels`, or -1 for a blank
    known_counts: Ints | None = field(default=None, compare=False, repr=False)  # if its maker has counted the codes

    def counts(self) -> Ints:
        """How many rows have each label."""
        return tally(self.codes, len(self.labels)) if self.known_counts is None else self.known_counts


@dataclass(frozen=True)
class Batch:
    """One row for each customer. NaN is a blank or unreadable number, and "" a blank id.

    Rows stand in key order. So the order of the user's file is irrelevant, batches join by a search, and the first
    rows of any two batches are the same random sample of customers.

    The features of a large batch are fetched on demand, so work through them one at a time and keep none.
    """

    ids: "pa.Array"  # large_string
    keys: Keys
    scores: Floats
    numeric: Mapping[str, Floats] = field(default_factory=dict)
    categorical: Mapping[str, Categories] = field(default_factory=dict)
    shadows: Mapping[str, Floats] = field(default_factory=dict)  # challengers' logged scores
    listed: Bools | None = None  # a submitted list
    barred: Bools | None = None  # excluded from contact when the batch was checked
    barred_for: NDArray[np.uint8] | None = None  # why: each row's `Bar` flags
    # Each row's own cost, save_rate or value, where the config names a column. NaN is a blank or invalid cell.
    terms: Mapping[str, Floats] = field(default_factory=dict)
    score_is: ScoreKind = "probability"  # of `scores` and `shadows`, as the config said when the batch was read

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Ints | slice) -> Self:
        """The batch of these rows. A slice copies nothing."""
        return type(self)(
            ids=self.ids[rows] if isinstance(rows, slice) else self.ids.take(rows),
            keys=self.keys[rows],
            scores=self.scores[rows],
            numeric={name: values[rows] for name, values in self.numeric.items()},
            categorical={
                name: Categories(column.labels, column.codes[rows]) for name, column in self.categorical.items()
            },
            shadows={name: values[rows] for name, values in self.shadows.items()},
            listed=None if self.listed is None else self.listed[rows],
            barred=None if self.barred is None else self.barred[rows],
            barred_for=None if self.barred_for is None else self.barred_for[rows],
            terms={name: values[rows] for name, values in self.terms.items()},
            score_is=self.score_is,
        )

    def barring(self, rows: Bools, reason: Bar) -> Self:
        """This batch with `rows` excluded from contact as well. It is unchanged if there are none."""
        if not rows.any():
            return self
        flags = rows * np.uint8(reason)
        return replace(
            self,
            barred=rows if self.barred is None else self.barred | rows,
            barred_for=flags if self.barred_for is None else self.barred_for | flags,
        )

    def barred_by(self, reasons: Bar) -> Bools:
        """Which rows are excluded for any of these reasons."""
        if self.barred_for is None:
            return np.zeros(len(self), bool)
        return (self.barred_for & np.uint8(reasons)) > 0

    def in_key_order(self) -> Self:
        """The same rows, sorted by customer key."""
        return self.take(np.argsort(self.keys))

    @property
    def valid_scores(self) -> Bools:
        """Which rows have a score: a probability from 0 to 1, or a rank that is finite."""
        lowest, highest = SCORE_RANGES[self.score_is]
        return (self.scores >= lowest) & (self.scores <= highest)

    @property
    def filled_scores(self) -> Floats:
        """The scores, with each invalid one ranked last."""
        valid = self.valid_scores
        last = 0.0
        if self.score_is == "rank" and valid.any():
            last = float(np.nextafter(self.scores[valid].min(), -np.inf))
        return np.where(valid, self.scores, last)

    @property
    def chances(self) -> Floats | None:
        """Each row's probability of churn, or NaN where its score is invalid. None if the scores are ranks.

        Whatever reads a score as a probability takes it from here.
        """
        if self.score_is == "rank":
            return None
        return np.where(self.valid_scores, self.scores, np.nan)

    def digest(self) -> str:
        """A digest of the content, which is the same whichever file format it came in."""
        return self.digest_from(self.column_digests())

    def column_digests(self, threads: int | None = None) -> list[str]:
        """The slow part of `digest`, which barring customers does not change. By default it takes every core."""
        import pyarrow as pa

        with ThreadPoolExecutor(threads or pa.cpu_count()) as pool:
            return list(pool.map(digest, self._columns()))

    def digest_from(self, column_digests: Sequence[str]) -> str:
        """`digest`, given the `column_digests` of this batch, or of one that differs only in who is barred."""
        parts: list[object] = []
        for name, flags in (("barred", self.barred), ("barred_for", self.barred_for)):
            if flags is not None:
                parts += [name, flags.data]
        for name, values in sorted(self.terms.items()):
            parts += ["term", name, values.data]
        if self.score_is != "probability":
            parts += ["score_is", self.score_is]
        return digest(*column_digests, *map(digest, parts))

    def _columns(self) -> Iterator[object]:
        yield from (self.keys.data, self.scores.data, None if self.listed is None else self.listed.data)
        for group in (self.numeric, self.shadows):
            yield sorted(group)
            yield from (group[name].data for name in sorted(group))
        for name in sorted(self.categorical):
            column = self.categorical[name]
            yield from (name, column.labels, column.codes.data)


@dataclass(frozen=True)
class Unreadable:
    """Cells of one column that are not what the column should hold."""

    column: str
    count: int
    explanation: Fact  # where the first one is, the likely cause and the remedy; never a cell's text


@dataclass(frozen=True)
class Answers:
    """A yes/no column. A row that is neither `yes` nor `blank` says no, or is unreadable."""

    yes: Bools
    blank: Bools
    unreadable: Unreadable | None = None


@dataclass(frozen=True)
class OptOuts:
    """The customers whom an opt-out list names."""

    ids: "pa.Array" = field(repr=False)  # large_string, none blank
    since: Instants  # NaT where it is not known
    origin: Fact | str
    notes: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class Delivery:
    """A batch as its source gave it, with what was amiss. The rules decide what that means."""

    batch: Batch  # absent features are left out; an absent id or score column reads as blank
    origin: Fact | str  # a file's name, or the fact that stands for a query
    absent: tuple[str, ...] = ()
    present: tuple[str, ...] = ()  # the source's own column names, to suggest from
    unreadable: tuple[Unreadable, ...] = ()
    versions: tuple[str, ...] = ()  # the distinct values of the model version column, sorted; "" for blank
    features_as_of: Instants | None = None  # in any order, blanks left out
    delivered_at: datetime | None = None  # a file's modification time
    notes: tuple[Fact, ...] = ()  # what was passed over, such as a title or a totals row
    first_blank_id: Fact | None = None  # where it stands in the source
    first_repeated_id: Fact | None = None
    answers: Mapping[str, Answers] = field(default_factory=dict)  # the exclusion columns that it has
    # The `contact.columns` that it has, as text in the batch's row order. They are personal data, and never frozen.
    details: Mapping[str, "pa.Array"] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Events:
    """Cancellations, purchases or contacts, oldest first."""

    keys: Keys
    at: Instants
    suspended: Bools  # the row is a suspension, not an ordinary event
    notes: tuple[Fact, ...] = ()  # what was passed over, such as rows with no id or no time
    ids: "pa.DictionaryArray | None" = None  # each event's id as text, to recognise one that has changed its form
    undated: Keys = field(default_factory=lambda: NOBODY)  # keys of the rows passed over for having no time
    unnamed: Instants = field(default_factory=lambda: np.empty(0, "datetime64[us]"))  # times of rows with no id


@dataclass(frozen=True)
class Outcomes:
    """What became of each row of a batch within one window."""

    churned: Bools
    excluded: Bools  # suspended and left out by rule, or with no valid score
    weights: Floats  # by the holdout rule; 0 where excluded

    def digest(self) -> str:
        """A digest of the three arrays, which changes whenever a label or a weight does."""
        return digest(self.churned.data, self.excluded.data, self.weights.data)


def positions(sorted_keys: Keys, wanted: Keys) -> tuple[Ints, Bools]:
    """The rows of `sorted_keys` that hold any of `wanted`, and which of `wanted` are there."""
    if not len(sorted_keys):
        return np.empty(0, np.intp), np.zeros(len(wanted), bool)
    rows = np.minimum(np.searchsorted(sorted_keys, wanted), len(sorted_keys) - 1)
    present = sorted_keys[rows] == wanted
    return rows[present], present


def among(sorted_keys: Keys, wanted: Keys) -> Bools:
    """Which rows of `sorted_keys` hold any of `wanted`."""
    mask = np.zeros(len(sorted_keys), bool)
    mask[positions(sorted_keys, wanted)[0]] = True
    return mask
