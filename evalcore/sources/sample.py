"""Proposes what each column of a sample batch is for, from its name and its values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from evalcore.config.sources import Source
from evalcore.errors import SourceError
from evalcore.rules.batch import Categories
from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.cells.text import read_categories
from evalcore.sources.cells.times import read_times
from evalcore.sources.formats.parquet_file import is_plain
from evalcore.sources.reader import read_file
from evalcore.sources.table import Request, Table
from evalcore.stats.arrays import Floats

_SAMPLE_ROWS = 20_000

# Each pattern is searched for in a name's lower-case words. In a tuple, the likeliest comes first.
_ANY_NAME = ""
_WHO = "customer|cust|client|user|account|subscriber|member|policy"
_ID = (rf"^({_WHO}) ?(id|no|number|key|ref)?$|(客户|用户|会员).*(id|号)", r"^id$", r"\b(id|uuid|guid|msisdn)$|编号")
_VERSION = (r"^model ?(version|id|name)$|模型版本", r"^(model|version)$")
_LISTED = r"^(is )?(listed|selected)$|^(on|in) list$|^to contact$|入选"
_AS_OF = r"^(features? )?as ?of( date)?$"
_CODE = r"\b(id|uuid|guid|key|no|code|zip|postcode|phone|msisdn|email|index)$|^unnamed|\w number$|编号"
_DATE = r"\b(date|timestamp|at|on)$|^date\b|日期"
_OUTCOME = r"churn|cancel|attrition|terminat|\b(label|target|outcome|exited|lapsed|surrender(ed)?)\b|^y$|流失|标签|退订"
_CALENDAR = r"tenure|account (age|length)|(days|weeks|months) (as customer|since (signup|sign up|join))|在网"
_CHURN = r"churn(ed|er|ing)?|attrition|cancel(lation)?|lapse|流失"
_MEASURE = r"score|prob(a|ability)?|propensity|risk|pred(icted|iction)?|likelihood|概率|评分|分数"
_NOT_CHURN = (
    r"stay|retain|retention|renew|surviv|loyal|keep|remain|active|credit|fraud|upsell|留存|续|不流失|未流失|信用"
    r"|\b(no|non|not|neg|negative|false)\b|(no|non|not)churn|(?<!\d)0$"
)
_CHURN_SCORE = (
    rf"^(?=.*({_CHURN}))(({_CHURN}|{_MEASURE}|p|of) ?)+$",
    rf"^(?=.*({_CHURN})).*({_MEASURE})|^score$|^({_MEASURE}|p)( class)? ?(1|yes|true)$",
    rf"^(({_MEASURE}|model) ?)+$",
    _ANY_NAME,
)
_BARE_SCORE = r"^(churn )?(score|probability|proba?|risk)$|^p churn$"
_ANY_SCORE = rf"{_CHURN}|{_MEASURE}|^p ?[01]$|^p (stay|retain|renew)"

_CONFIDENCE = (
    "it is never under 0.5, so it may be the confidence in the predicted class, which is high for the safest "
    "customers too, and not the probability of churn"
)


@dataclass(frozen=True)
class LeftOut:
    """A column that is proposed for nothing, and why."""

    column: str
    reason: str


@dataclass(frozen=True)
class ProposedColumns:
    """What each column of a sample seems to be for. A role is None where the sample has no such column."""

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
    """What a column's name and its sampled values look like."""

    name: str
    words: str  # of the name, in lower case and separated by spaces
    values: Categories
    numbers: Floats | None  # the readable ones, if nearly every filled cell is a number
    dated: bool

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return int((self.values.codes >= 0).sum())

    @property
    def unique(self) -> bool:
        """Whether nearly every row has a value of its own."""
        return len(self.values.labels) >= 0.95 * len(self.values.codes)

    @property
    def probability(self) -> bool:
        """Whether nearly all values are from 0 to 1. A column of only 0 and 1 is an outcome, and does not count."""
        if self.numbers is None:
            return False
        in_range = (self.numbers >= 0) & (self.numbers <= 1)
        return bool(np.mean(in_range) > 0.95 and (self.numbers % 1).any())

    @property
    def never_under_half(self) -> bool:
        """Whether it looks like a classifier's confidence in its predicted class. That takes at least 10 rows."""
        return self.numbers is not None and len(self.numbers) >= 10 and bool(self.numbers.min() >= 0.5)

    @property
    def counts_rows(self) -> bool:
        """Whether it holds whole numbers that rise in even steps, allowing for the rows that sampling skips."""
        if self.numbers is None or len(self.numbers) < 20 or (self.numbers % 1).any():
            return False
        steps = np.diff(self.numbers)
        return bool(steps.min() > 0 and np.ptp(steps) <= 1)

    def named(self, pattern: str) -> bool:
        """Whether `pattern` occurs in the words of its name."""
        return bool(re.search(pattern, self.words))


def propose_columns(path: Path, encoding: str | None = None) -> ProposedColumns:
    """What each column of the file at `path` is for, judged on up to 20,000 evenly spaced rows."""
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
        if with_comma.scores:
            proposal = with_comma
    left_out = list(proposal.left_out)
    for name, kind in unread.items():
        reason = "it is not one value" if pa.types.is_nested(kind) else "it is not text, a number, a date or a UUID"
        left_out.append(LeftOut(name, reason))
    return replace(proposal, left_out=tuple(left_out))


def _assign(table: Table) -> ProposedColumns:
    """Gives out the roles one by one. Each takes its column out of `rest`, and those left may be features."""
    rest = {name: _profile(table, name) for name in table.columns}
    customer_id = _claim_id(rest)

    probabilities = {name: column for name, column in rest.items() if column.probability}
    scores = tuple(name for name, column in probabilities.items() if column.named(_ANY_SCORE))
    if scores:
        score = _churn_score(probabilities.values())
    else:  # `check` will say what is amiss with a column that is named like a score but holds no probability
        score = _claim(rest, (r"^score$", _BARE_SCORE), among=list(rest.values()))
    confidence = None
    if score in probabilities and probabilities[score].never_under_half:
        confidence, score = score, None
    if score:
        rest.pop(score, None)
    elif scores:
        scores = tuple(probabilities)  # the user must choose, so every probability is offered

    constants = [column for column in rest.values() if len(column.values.labels) == 1]
    version = _claim(rest, _VERSION, among=constants)
    flags = [column for column in rest.values() if not column.filled or read_flags(table, column.name)[1] is None]
    listed = _claim(rest, (_LISTED,), among=flags)
    as_of = _claim(rest, (_AS_OF,), among=[column for column in rest.values() if column.dated])

    reasons = {name: _reason_to_leave_out(column) for name, column in rest.items()}
    if confidence:
        reasons[confidence] = _CONFIDENCE
    features = [column for name, column in rest.items() if not reasons[name]]
    numeric = [column for column in features if column.numbers is not None and not column.named(_CODE)]
    numeric_names = tuple(column.name for column in numeric)
    return ProposedColumns(
        customer_id=customer_id,
        score=score,
        model_version=version,
        listed=listed,
        features_as_of=as_of,
        numeric=numeric_names,
        categorical=tuple(column.name for column in features if column.name not in numeric_names),
        calendar=tuple(column.name for column in numeric if column.named(_CALENDAR)),
        left_out=tuple(LeftOut(name, reason) for name, reason in reasons.items() if reason),
        decimal=table.request.source.decimal,
        scores=scores,
        confidence=confidence,
    )


def _claim(rest: dict[str, _Profile], patterns: tuple[str, ...], *, among: list[_Profile]) -> str | None:
    """Takes out of `rest` the column of `among` whose name fits the earliest pattern, and returns its name."""
    for pattern in patterns:
        for column in among:
            if column.named(pattern):
                del rest[column.name]
                return column.name
    return None


def _claim_id(rest: dict[str, _Profile]) -> str | None:
    """The column named like a customer's id, else a unique one named like any id, else the first unique one if text."""
    unique = [column for column in rest.values() if column.unique and not column.probability and not column.dated]
    return (
        _claim(rest, _ID[:1], among=unique)
        or _claim(rest, _ID[:1], among=list(rest.values()))
        or _claim(rest, _ID[1:], among=unique)
        or _claim(rest, (_ANY_NAME,), among=[column for column in unique[:1] if column.numbers is None])
    )


def _churn_score(probabilities: Iterable[_Profile]) -> str | None:
    """The column whose name plainly says that it is the score, if any. The wrong one would release a reversed list."""
    possible = [column for column in probabilities if not column.named(_NOT_CHURN)]
    for pattern in _CHURN_SCORE:
        matches = [column for column in possible if column.named(pattern)]
        if len(matches) == 1 and matches[0].named(_ANY_SCORE):
            return matches[0].name
        if matches:
            return None
    return None


def _profile(table: Table, name: str) -> _Profile:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # customerID is two words
    words = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
    values, _ = read_categories(table, name)
    numbers, fault = read_numbers(table, name)
    numbers = numbers[np.isfinite(numbers)]
    unreadable = fault.count if fault else 0
    padded = any(re.fullmatch(r"0\d+", label) for label in values.labels)  # a code, such as 007
    numeric = len(numbers) > 9 * unreadable and not padded
    return _Profile(
        name=name,
        words=words,
        values=values,
        numbers=numbers if numeric else None,
        dated=_is_dated(table, name, values),
    )


def _is_dated(table: Table, name: str, values: Categories) -> bool:
    """Whether most of the filled cells are year-first dates, or most of the distinct values are other dates."""
    times, _ = read_times(table, name, ZoneInfo("UTC"))
    if np.count_nonzero(~np.isnat(times)) > np.count_nonzero(values.codes >= 0) / 2:
        return True
    year_last = [label for label in values.labels if re.match(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d\d", label)]
    return len(year_last) > len(values.labels) / 2


def _reason_to_leave_out(column: _Profile) -> str | None:
    labels, rows = column.values.labels, len(column.values.codes)
    many = len(labels) > 1000 or len(labels) > max(10, column.filled / 2)
    if column.probability and column.named(_ANY_SCORE):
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
    many_codes = column.named(_CODE) and (many or column.unique)
    many_texts = many and column.numbers is None
    if many_codes or many_texts:
        return "it looks like an id, a name or free text"
    return None
