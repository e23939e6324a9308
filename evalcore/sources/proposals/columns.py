"""Proposes what each column of a sample batch is for, from its name and its values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pyarrow as pa

from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.proposals.profiles import Profile, profile_of, thinned, under
from evalcore.sources.table import Table

# Each pattern is searched for in a name's lower-case words. In a tuple, the likeliest comes first.
_ANY_NAME = ""
_WHO = "customer|cust|client|user|account|acct|subscriber|member|policy"
_ID = (rf"^({_WHO}) ?(id|no|number|key|ref)?$|(客户|用户|会员).*(id|号)", r"^id$", r"\b(id|uuid|guid|msisdn)$|编号")
_VERSION = (r"^model ?(version|id|name)$|模型版本", r"^(model|version)$")
_LISTED = r"^(is )?(listed|selected)$|^(on|in) list$|^to contact$|入选"
_AS_OF = r"^(features? )?as ?of( date)?$"
_CODE = r"\b(id|uuid|guid|key|no|code|zip|postcode|phone|msisdn|email|index)$|^unnamed|\w number$|编号"
_DATE = r"\b(date|timestamp|at|on)$|^date\b|日期"
_OUTCOME = r"churn|cancel|attrition|terminat|\b(label|target|outcome|exited|lapsed|surrender(ed)?)\b|^y$|流失|标签|退订"
_CALENDAR = r"tenure|account (age|length)|(days|weeks|months) (as customer|since (signup|sign up|join))|在网"
_CHURN = r"churn(ed|er|ing)?|attrition|attrite|cancel(lation)?|lapse|流失"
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
_CHURN_CLASS = rf"{_CHURN}|\b(yes|true|1|pos|positive|left|leave|lost|exited|attrited)\b"
_EITHER_WAY = r"\b(rank|ranking|decile|quintile|quartile|ventile)\b"
_PLACE = rf"{_EITHER_WAY}|percentile"
_RANK = (
    rf"^(({_CHURN}|{_MEASURE}|{_PLACE}|model|xgb|raw|logit|log odds|decision function) ?)+(v?\d+)?$"
    r"|^(churn |model |raw |output )?margin$"
)
_DO_NOT = r"\b(do ?not|dont|don t|no) ?(contact|call|e?mail|disturb|market|marketing|solicit|sms|text)"
_REFUSAL = (
    rf"{_DO_NOT}|\b(dnc|dnd|suppress(ed|ion)?|unsubscribed?|(black|block)list(ed)?)\b|opt(ed)? ?out|勿扰|免打扰"
    r"|consent (withdrawn|revoked|refused|denied)|(withdrawn|revoked|refused|denied) consent"
)
_PERMISSION = (
    r"opt(ed)? ?in\b|consent|\b(contactable|marketable|mailable)\b|\b(can|may|ok to|allows?|accepts?) "
    r"(contact|call|e?mail|marketing)|\b(contact|marketing|e?mail|call) (allowed|permitted|permission|ok)\b"
)
_NEGATION = r"\b(no|non|not|never|without|missing|lacks|expired)\b"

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
class Consents:
    """The columns that say who may be contacted. None of them is ever a feature."""

    refusals: tuple[str, ...] = ()  # a yes forbids contact
    permissions: tuple[str, ...] = ()  # only a yes allows it
    unclear: tuple[str, ...] = ()  # not yes or no, or named in a way that could mean either

    @property
    def columns(self) -> tuple[str, ...]:
        """All of them."""
        return (*self.refusals, *self.permissions, *self.unclear)

    @property
    def settled(self) -> bool:
        """Whether the config can honour them all with no choice by the user."""
        return len(self.refusals) <= 1 and len(self.permissions) <= 1 and not self.unclear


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
    rank_threshold: float | None = None  # if the score is a rank, where its top fifth begins
    consents: Consents = Consents()
    spare_flags: tuple[str, ...] = ()  # yes/no columns with no role, of which one may forbid contact
    spare_constants: tuple[str, ...] = ()  # columns of one value with no role, of which one may name the model


@dataclass(frozen=True)
class _Score:
    """The column that is taken for the score, and its rivals."""

    chosen: str | None
    candidates: tuple[str, ...] = ()
    is_rank: bool = False
    confidence: str | None = None
    other_class: tuple[str, ...] = ()


def propose_columns(batch: Table, *, date_column: str | None = None) -> ProposedColumns:
    """What each column of one batch is for, judged on up to 20,000 evenly spaced rows."""
    table = thinned(batch)
    unread = {name: cells.type for name, cells in batch.columns.items() if name not in table.columns}
    table = replace(table, columns={name: cells for name, cells in table.columns.items() if name != date_column})
    proposal = _assign(table)
    if not (proposal.score and proposal.scores):  # a probability written 0,25 leaves no doubt about the decimal mark
        with_comma = _assign(under(table, {"decimal": ","}))
        if with_comma.scores and (with_comma.score or not proposal.scores):
            proposal = with_comma
    left_out = list(proposal.left_out)
    for name, kind in unread.items():
        reason = "it is not one value" if pa.types.is_nested(kind) else "it is not text, a number, a date or a UUID"
        left_out.append(LeftOut(name, reason))
    return replace(proposal, left_out=tuple(left_out))


def _assign(table: Table) -> ProposedColumns:
    """Gives out the roles one by one. Each takes its column out of `rest`, and those left may be features."""
    rest = {name: profile_of(table, name) for name in table.columns}
    customer_id = claim_id(rest)
    score = _choose_score(table, list(rest.values()))
    rest.pop(score.chosen or "", None)

    constants = [column for column in rest.values() if len(column.values.labels) == 1]
    version = _claim(rest, _VERSION, among=constants)
    flags = [column for column in rest.values() if not column.filled or read_flags(table, column.name)[1] is None]
    listed = _claim(rest, (_LISTED,), among=flags)
    as_of = _claim(rest, (_AS_OF,), among=[column for column in rest.values() if column.dated])
    flag_names = {column.name for column in flags if column.filled}
    consents = _consents(list(rest.values()), flags=flag_names)
    for name in consents.columns:
        del rest[name]

    reasons = {name: _reason_to_leave_out(column) for name, column in rest.items()}
    if score.is_rank or len(score.candidates) == 1:
        reasons |= {name: "it may be the score" for name in score.candidates if name in rest}
    reasons |= {name: "it is one of two class probabilities" for name in score.other_class if name in rest}
    if score.confidence:
        reasons[score.confidence] = _CONFIDENCE
    features = [column for name, column in rest.items() if not reasons[name]]
    numeric = [column for column in features if column.numbers is not None and not column.named(_CODE)]
    numeric_names = tuple(column.name for column in numeric)
    return ProposedColumns(
        customer_id=customer_id,
        score=score.chosen,
        model_version=version,
        listed=listed,
        features_as_of=as_of,
        numeric=numeric_names,
        categorical=tuple(column.name for column in features if column.name not in numeric_names),
        calendar=tuple(column.name for column in numeric if column.named(_CALENDAR)),
        left_out=tuple(LeftOut(name, reason) for name, reason in reasons.items() if reason),
        decimal=table.request.source.decimal,
        scores=score.candidates,
        confidence=score.confidence,
        rank_threshold=_top_fifth(table, score.chosen or score.candidates[0]) if score.is_rank else None,
        consents=consents,
        spare_flags=tuple(name for name in rest if name in flag_names),
        spare_constants=tuple(
            column.name
            for column in constants
            if column.name in rest
            and column.filled == len(table)
            and column.name not in flag_names
            and not column.dated
        ),
    )


def _choose_score(table: Table, columns: list[Profile]) -> _Score:
    """A probability named like the score; else one of two classes' probabilities; else any number so named.

    Where the names say nothing, as in another language, the probabilities are left for the user to choose from.
    """
    probabilities = {column.name: column for column in columns if column.probability}
    named = tuple(name for name, column in probabilities.items() if column.named(_ANY_SCORE))
    pair = _class_pair(table, list(probabilities.values()))
    pair_names = tuple(column.name for column in pair)
    chosen = _churn_score(probabilities.values()) if named else None
    if chosen is None and pair and set(named) <= set(pair_names):
        chosen = _churn_class(pair)
    if named or pair:
        candidates = tuple(dict.fromkeys((*named, *pair_names))) if chosen else tuple(probabilities)
        if chosen and probabilities[chosen].never_under_half:
            return _Score(None, tuple(probabilities), confidence=chosen, other_class=pair_names)
        if chosen and (probabilities[chosen].named(_PLACE) or _in_equal_groups(probabilities[chosen])):
            return _rank([probabilities[chosen]])
        return _Score(chosen, candidates, other_class=pair_names)
    numbers = [column for column in columns if column.numbers is not None and len(np.unique(column.numbers)) > 2]
    ranks = [column for column in numbers if column.named(_RANK) and not column.named(_NOT_CHURN)]
    if ranks:
        return _rank(ranks)
    # `check` will say what is amiss with a column that is named like a score but holds no numbers.
    bare = _claim({column.name: column for column in columns}, (r"^score$", _BARE_SCORE), among=columns)
    return _Score(bare) if bare else _Score(None, tuple(probabilities))


def _rank(columns: list[Profile]) -> _Score:
    """Of scores that are no probabilities. A decile or a place is not chosen, since 1 is often the riskiest.

    Nor is a bare `margin`, which may be money.
    """
    chosen = _churn_score(columns) if len(columns) > 1 else columns[0].name
    if any(column.name == chosen and column.named(rf"{_EITHER_WAY}|^margin$") for column in columns):
        chosen = None
    return _Score(chosen, tuple(column.name for column in columns), is_rank=True)


def _in_equal_groups(column: Profile) -> bool:
    """Whether it has five or ten values with as many rows each, as deciles divided by ten have."""
    _, counts = np.unique(column.values.codes, return_counts=True)
    return len(counts) in (5, 10) and counts.min() >= 5 and counts.max() <= 1.1 * counts.min() + 1


def _top_fifth(table: Table, name: str) -> float:
    scores, _ = read_numbers(table, name)
    return float(np.quantile(scores[np.isfinite(scores)], 0.8, method="higher"))


def _class_pair(table: Table, probabilities: list[Profile]) -> tuple[Profile, ...]:
    """Two columns that sum to 1 in every row, if there are any."""
    numbers = {column.name: read_numbers(table, column.name)[0] for column in probabilities}
    for one, other in combinations(probabilities, 2):
        gaps = np.abs(numbers[one.name] + numbers[other.name] - 1)
        if np.isfinite(gaps).any() and np.nanmax(gaps) <= 0.011:
            return one, other
    return ()


def _churn_class(pair: tuple[Profile, ...]) -> str | None:
    """Which of two classes is churn, if their names say so."""
    possible = [column for column in pair if not column.named(_NOT_CHURN)]
    if len(possible) == 1 and possible[0].named(_CHURN_CLASS):
        return possible[0].name
    return None


def _consents(columns: list[Profile], *, flags: set[str]) -> Consents:
    """Sorts the columns that are named for consent by what their yes means. `flags` are the yes/no columns."""
    refusals, permissions, unclear = [], [], []
    for column in columns:
        refuses, permits = column.named(_REFUSAL), column.named(_PERMISSION)
        if not (refuses or permits):
            continue
        negated = column.named(_NEGATION) and not column.named(_DO_NOT)
        if column.name not in flags or negated:
            unclear.append(column.name)
        elif refuses:
            refusals.append(column.name)
        else:
            permissions.append(column.name)
    return Consents(tuple(refusals), tuple(permissions), tuple(unclear))


def _claim(rest: dict[str, Profile], patterns: tuple[str, ...], *, among: list[Profile]) -> str | None:
    """Takes out of `rest` the column of `among` whose name fits the earliest pattern, and returns its name."""
    for pattern in patterns:
        for column in among:
            if column.named(pattern):
                del rest[column.name]
                return column.name
    return None


def claim_id(rest: dict[str, Profile]) -> str | None:
    """The column named like a customer's id, else a unique one named like any id, else the first unique one if text."""
    unique = [column for column in rest.values() if column.unique and not column.probability and not column.dated]
    return (
        _claim(rest, _ID[:1], among=unique)
        or _claim(rest, _ID[:1], among=list(rest.values()))
        or _claim(rest, _ID[1:], among=unique)
        or _claim(rest, (_ANY_NAME,), among=[column for column in unique[:1] if column.numbers is None])
    )


def _churn_score(probabilities: Iterable[Profile]) -> str | None:
    """The column whose name plainly says that it is the score, if any. The wrong one would release a reversed list."""
    possible = [column for column in probabilities if not column.named(_NOT_CHURN)]
    for pattern in _CHURN_SCORE:
        matches = [column for column in possible if column.named(pattern)]
        if len(matches) == 1 and matches[0].named(_ANY_SCORE):
            return matches[0].name
        if matches:
            return None
    return None


def _reason_to_leave_out(column: Profile) -> str | None:
    labels, rows = column.values.labels, len(column.values.codes)
    many = len(labels) > 1000 or len(labels) > max(10, column.filled / 2)
    if column.probability and column.named(_ANY_SCORE):
        return "it looks like another model's score, which [compare] can take as a challenger's `column`"
    if column.dated or (column.named(_DATE) and many):
        return "it looks like a date"
    if column.named(_OUTCOME):
        return "its name suggests the outcome, which is not known on the batch date and would leak into training"
    if column.filled <= 0.1 * rows:
        return "it is nearly always blank; to keep it, also name it in quality.sparse"
    if len(labels) == 1 and column.filled == rows:
        return "it has one value throughout a batch"
    if column.numbers is None and np.mean([len(label.split()) for label in labels]) > 5:
        return "it looks like free text"
    if column.counts_rows:
        return "it looks like a row number"
    many_codes = column.named(_CODE) and (many or column.unique)
    many_texts = many and column.numbers is None
    if many_codes or many_texts:
        return "it looks like an id, a name or free text"
    return None
