"""Stores an analyst's result and renders its page."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, TypeVar

from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish_analysis
from evalcore.rules.records.analyses import Replay, ThresholdAdvice
from evalcore.rules.records.effect import Effect

R = TypeVar("R", ThresholdAdvice, Effect, Replay)


@dataclass(frozen=True)
class Reported(Generic[R]):
    """A result, and the address of its page."""

    result: R
    report: str


def keep(programme: Programme, result: R, page: str, now: datetime) -> Reported[R]:
    """Stores the result, unless it repeats the last one of its kind, and brings the pages up to date."""
    with programme.store.write() as ledger:
        latest = ledger.analyses(type(result), latest=True).values()
        if not any(replace(last, at=now) == result for last in latest):
            ledger.add_analysis(result)
    publish_analysis(programme, now, page)
    return Reported(result, page_address(programme, page))
