"""Why a figure has no value, or no interval."""

from enum import StrEnum, unique
from typing import Any


@unique
class Reason(StrEnum):
    """Each member is its phrase, so it prints and compares as text. A record stores its name in lower case.

    A phrase may therefore be reworded freely, but a member may not be renamed.
    """

    # Statistics
    NO_WEIGHT = "no row carries weight"
    NO_LISTED_WEIGHT = "no listed row carries weight"
    NO_CHURNER_TO_RANK = "no churner to rank"
    NO_CHURNER_TO_FIND = "no churner to find"
    ONLY_CHURNERS = "only churners to rank"
    ONE_CLASS = "needs both churners and others"
    NO_EXPECTED_CHURN = "the scores expect no churn"
    CONSTANT_SCORES = "the scores do not vary"
    ARM_WITHOUT_EVENT = "an arm has no event"
    ONE_CUSTOMER = "one customer gives no interval"
    MOSTLY_UNDEFINED = "undefined in most resamples"

    # Checks and scorecards
    NO_EARLIER_BATCH = "there is no earlier clean batch"
    FEW_SHARED_CUSTOMERS = "too few customers are in both batches"
    EMPTY_LIST = "the list is empty"
    RANKS = "the scores are ranks, not probabilities"
    CERTAIN_SCORES = "every listed score is exactly 0 or 1, and no model is that sure"
    NO_LISTED_HOLDOUT = "no listed customer is a holdout"
    NO_POOLED_WEIGHT = "no listed customer carries weight"
    NO_CHURNER = "there is no churner"
    NO_CHURNER_OR_LIST = "there is no churner and no list"
    NOTHING_TO_RANK = "there is nothing to rank"
    NOBODY_CONTACTED = "nobody is contacted"
    ALL_CONTACTED = "everybody in it was contacted"
    SMALL_GROUP = "too few customers to tell"

    # Analyses
    NOBODY_THIS_HIGH = "nobody scores this high"
    NO_HOLDOUT = "no holdout"
    SMALL_ARM = "each arm needs 30 customers with labels"
    NO_MATURED_LIST = "no released list has matured"
    NOT_FOLLOWED = "the lists' customers can no longer be followed"
    NO_TERMS = "the batch has no cost, save rate or value for these customers"
    NO_PROBABILITY = "a baseline gives no probability"
    NO_FOLD = "it completed no fold"

    def __repr__(self) -> str:
        return repr(self.value)


_CODES: dict[str, str] = {reason: reason.name.lower() for reason in Reason}
_KNOWN = {reason.name.lower(): reason for reason in Reason} | {reason.value: reason for reason in Reason}


def code_of(reason: str) -> str:
    """What is stored for a reason: its code. Text that is no `Reason`'s phrase is stored as it is."""
    return _CODES.get(reason, reason)


def reason_of(stored: str) -> str:
    """The `Reason` with this code or phrase. Any other text is returned as it is."""
    return _KNOWN.get(stored, stored)


class StoredAsCode:
    """Annotates a text field, so that pydantic writes it with `code_of` and reads it with `reason_of`."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema  # here, so that users of `paired_bootstrap` need not import it

        return core_schema.no_info_after_validator_function(
            reason_of, handler(source), serialization=core_schema.plain_serializer_function_ser_schema(code_of)
        )
