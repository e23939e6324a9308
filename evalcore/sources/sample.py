"""Proposes what each column of a sample batch is for, from its name and its values."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from evalcore.config.schema import Source
from evalcore.errors import SourceError
from evalcore.rules.batch import Categories
from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.cells.text import read_categories
from evalcore.sources.cells.times import read_times
from evalcore.sources.formats.parquet_file import is_plain
from evalcore.sources.reader import read_file
from evalcore.sources.score_names import ANY_SCORE, BARE_SCORE, churn_score
from evalcore.sources.table import Request, Table
from evalcore.stats.arrays import Floats

_SAMPLE_ROWS = 20_000
# Each pattern is searched for in a name's lower-case words. In a tuple, the likeliest comes first.
_WHO = "customer|cust|client|user|account|subscriber|member|policy"
_ID = (rf"^({_WHO}) ?(id|no|number|key|ref)?$|(客户|用户|会员).*(id|号)", r"^id$", r"\b(id|uuid|guid|msisdn)$|编号")
_VERSION = (r"^model ?(version|id|name)$|模型版本", r"^(model|version)$")
_LISTED = r"^(is )?(listed|selected)$|^(on|in) list$|^to contact$|入选"
_AS_OF = r"^(features? )?as ?of( date)?$"
_CODE = r"\b(id|uuid|guid|key|no|code|zip|postcode|phone|msisdn|email|index)$|^unnamed|\w number$|编号"
_DATE = r"\b(date|timestamp|at|on)$|^date\b|日期"
_OUTCOME = r"churn|cancel|attrition|terminat|\b(label|target|outcome|exited|lapsed|surrender(ed)?)\b|^y$|流失|标签|退订"
_CALENDAR = r"tenure|account (age|length)|(days|weeks|months) (as customer|since (signup|sign up|join))|在网"
_CONFIDENCE = (
    "it is never under 0.5, so it may be the confidence in the predicted class, which is high for the safest "
    "customers too, and not the probability of churn"
)


@dataclass(frozen=True)
class LeftOut:
    column: str
    reason: str


@dataclass(frozen=True)
class ProposedColumns:
    """None where the sample has no such column."""

    customer_id: str | None = None
    score: str | None = None
    model_version: str | None = None
    listed: str | None = None
    features_as_of: str | None = None
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    calendar: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    decimal: Literal[".", ","] = "."
    scores: tuple[str, ...] = ()  # the columns that could be the score
    confidence: str | None = None  # named like the score but never under 0.5, so the user must choose


@dataclass(frozen=True)
class _Profile:
    name: str
    words: str
    values: Categories
    numbers: Floats | None  # the readable ones, if nearly every filled cell is a number
    dated: bool

    @property
    def filled(self) -> int:
        return int((self.values.codes >= 0).sum())

    @property
    def unique(self) -> bool:
        return len(self.values.labels) >= 0.95 * len(self.values.codes)

    @property
    def probability(self) -> bool:
        """Between 0 and 1, and not just those two, which would be an outcome."""
        numbers = self.numbers
        return numbers is not None and bool(np.mean((numbers >= 0) & (numbers <= 1)) > 0.95 and (numbers % 1).any())

    @property
    def never_under_half(self) -> bool:
        """As a classifier's confidence in the class that it predicts is. A handful of rows cannot show that."""
        return self.numbers is not None and len(self.numbers) >= 10 and bool(self.numbers.min() >= 0.5)

    @property
    def counts_rows(self) -> bool:
        """Whole numbers that rise in even steps, allowing for the rows that sampling skips."""
        if self.numbers is None or len(self.numbers) < 20 or (self.numbers % 1).any():
            return False
        steps = np.diff(self.numbers)
        return bool(steps.min() > 0 and np.ptp(steps) <= 1)

    def named(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words))


def propose_columns(path: Path, encoding: str | None = None) -> ProposedColumns:
    source = Source(path="sample", encoding=encoding or "utf-8-sig")
    table = read_file(
        path, Request(source, "batches", ("customer_id", "score"), file_name=path.name, every_column=True)
    )
    if not len(table):
        raise SourceError(f"{path.name} has a header but no rows. Give a sample that has some.")
    rows = np.unique(np.linspace(0, len(table) - 1, _SAMPLE_ROWS).astype(np.intp))
    unread = {name: cells.type for name, cells in table.columns.items() if not is_plain(cells.type)}
    columns = {name: cells.take(rows) for name, cells in table.columns.items() if name not in unread}
    table = replace(table, columns=columns, places=table.places[rows])
    proposal = _assign(table)
    if not proposal.scores:  # a probability written 0,25 leaves no doubt about the decimal mark
        request = replace(table.request, source=source.model_copy(update={"decimal": ","}))
        with_comma = _assign(replace(table, request=request))
        proposal = with_comma if with_comma.scores else proposal
    left_out = list(proposal.left_out)
    for name, kind in unread.items():
        reason = "it is not one value" if pa.types.is_nested(kind) else "it is not text, a number, a date or a UUID"
        left_out.append(LeftOut(name, reason))
    return replace(proposal, left_out=tuple(left_out))


def _assign(table: Table) -> ProposedColumns:
    rest = {name: _profile(table, name) for name in table.columns}

    def claim(patterns: tuple[str, ...], among: list[_Profile]) -> str | None:
        name = next((column.name for pattern in patterns for column in among if column.named(pattern)), None)
        rest.pop(name or "", None)
        return name

    keys = [column for column in rest.values() if column.unique and not column.probability and not column.dated]
    customer_id = (
        claim(_ID[:1], keys)
        or claim(_ID[:1], list(rest.values()))
        or claim(_ID[1:], keys)
        or claim(("",), [column for column in keys[:1] if column.numbers is None])
    )
    shares = {name: column.words for name, column in rest.items() if column.probability}
    scores = tuple(name for name in shares if rest[name].named(ANY_SCORE))
    # With no probability at all, `check` will say what is amiss with the column that is named like one.
    score = churn_score(shares) if scores else claim((r"^score$", BARE_SCORE), list(rest.values()))
    confidence = score if score in shares and rest[score].never_under_half else None
    if confidence:
        score = None
    rest.pop(score or "", None)
    version = claim(_VERSION, [column for column in rest.values() if len(column.values.labels) == 1])
    flags = [column for column in rest.values() if not column.filled or read_flags(table, column.name)[1] is None]
    listed = claim((_LISTED,), flags)
    as_of = claim((_AS_OF,), [column for column in rest.values() if column.dated])
    reasons = {name: _reason_to_leave_out(column) for name, column in rest.items()}
    if confidence:
        reasons[confidence] = _CONFIDENCE
    features = [column for name, column in rest.items() if not reasons[name]]
    numeric = [column for column in features if column.numbers is not None and not column.named(_CODE)]
    names = tuple(column.name for column in numeric)
    return ProposedColumns(
        customer_id,
        score,
        version,
        listed,
        as_of,
        numeric=names,
        categorical=tuple(column.name for column in features if column.name not in names),
        calendar=tuple(column.name for column in numeric if column.named(_CALENDAR)),
        left_out=tuple(LeftOut(name, reason) for name, reason in reasons.items() if reason),
        decimal=table.request.source.decimal,
        scores=tuple(shares) if scores and not score else scores,
        confidence=confidence,
    )


def _profile(table: Table, name: str) -> _Profile:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    values, _ = read_categories(table, name)
    numbers, fault = read_numbers(table, name)
    numbers = numbers[np.isfinite(numbers)]
    padded = any(re.fullmatch(r"0\d+", label) for label in values.labels)  # a code, such as 007
    numeric = len(numbers) > 9 * (fault.count if fault else 0) and not padded
    year_first = np.sum(~np.isnat(read_times(table, name, ZoneInfo("UTC"))[0])) > (values.codes >= 0).sum() / 2
    other = sum(bool(re.match(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d\d", label)) for label in values.labels)
    return _Profile(name, words, values, numbers if numeric else None, year_first or other > len(values.labels) / 2)


def _reason_to_leave_out(column: _Profile) -> str | None:
    labels, rows = column.values.labels, len(column.values.codes)
    many = len(labels) > 1000 or len(labels) > max(10, column.filled / 2)
    if column.probability and column.named(ANY_SCORE):
        return "it looks like another model's score, which [compare] can take as a challenger's `column`"
    if column.dated or (column.named(_DATE) and many):
        return "it looks like a date"
    if column.named(_OUTCOME):
        return "its name suggests the outcome, which is not known on the Sunday and would leak into training"
    if column.filled <= 0.1 * rows:
        return "it is nearly always blank; to keep it, also name it in quality.sparse"
    if len(labels) == 1 and column.filled == rows:
        return "it has one value in every row"
    if column.numbers is None and np.mean([len(label.split()) for label in labels]) > 5:
        return "it looks like free text"
    if column.counts_rows:
        return "it looks like a row number"
    if (many or column.unique) if column.named(_CODE) else (many and column.numbers is None):
        return "it looks like an id, a name or free text"
    return None
