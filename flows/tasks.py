"""Runs a job's steps as Prefect tasks. Prefect stores in clear, so it gets no data and only our own errors' text."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from prefect import State, Task
from prefect.cache_policies import NO_CACHE

from evalcore.errors import ChurnwatchError, NotDelivered, UsageError

from . import context

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SECONDS = [2.0, 10.0]


class Unexpected(ChurnwatchError):
    """Stands in for an error whose text may quote a password or a customer."""


@contextmanager
def reduced() -> Iterator[None]:
    """Lets our own errors through without their causes, and reduces any other to its type and place."""
    try:
        yield
    except ChurnwatchError as error:
        raise error from None
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise Unexpected(
            f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}. "
            "Its text is withheld; run the same churnwatch command by hand to see it."
        ) from None


def as_tasks(name: str, work: Callable[[], T], *, reads: bool = False) -> T:
    """The flows' `Steps`. The work is a closure, so the task has no parameters to record."""
    if context.skipped(name):
        return cast(T, None)
    results: list[T] = []

    def step() -> None:
        with reduced():
            results.append(work())

    private_task(step, name, reads=reads)()
    return results[0]


def private_task(
    function: Callable[P, T], name: str, *, run_name: str | None = None, reads: bool = False
) -> Task[P, T]:
    """A task whose result and prints Prefect does not keep. One that `reads` the user's sources is retried."""
    return Task(
        function,
        name=name,
        task_run_name=run_name,
        cache_policy=NO_CACHE,
        persist_result=False,
        log_prints=False,
        retries=len(_RETRY_SECONDS) if reads else 0,
        retry_delay_seconds=0 if context.simulation() else _RETRY_SECONDS,
        retry_condition_fn=_may_pass,
    )


def _may_pass(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Whether to retry. A dropped connection may pass within seconds; a wrong config or an absent batch will not."""
    return not isinstance(state.data, NotDelivered | UsageError)
