"""The Dask cluster of `compare.dask_scheduler`, on which a comparison trains and a backfill measures.

Each piece of work is a Prefect task there. Prefect and Dask see its name and batch date, and otherwise only bytes.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from datetime import date
from functools import partial
from typing import Any, Generic, TypeVar, cast

from prefect import get_client
from prefect.futures import PrefectFuture
from prefect.settings import PREFECT_API_URL, temporary_settings

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, NoStore, SourceError, UsageError
from evalcore.jobs.workers import Pending, Work
from evalcore.store.database import DATABASE_URL, FILES_URL, open_store

from . import privacy
from .tasks import private_task, reduced

T = TypeVar("T")

_WAIT_SECONDS = 60  # for the scheduler to answer, and for a worker whenever it has none
_POLL_SECONDS = 2


@contextmanager
def on_dask(config: Config) -> Iterator["Cluster"]:
    """Connects to the config's scheduler, inside a flow run, and waits for its first worker."""
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise UsageError("compare.dask_scheduler needs the `dask` extra: pip install '.[dask]'.") from None
    with ExitStack() as stack:
        # Given no server's address, each worker would start an embedded server of its own.
        stack.enter_context(temporary_settings({PREFECT_API_URL: str(get_client(sync_client=True).api_url)}))
        try:
            runner = DaskTaskRunner(address=config.compare.dask_scheduler, client_kwargs={"timeout": _WAIT_SECONDS})
            stack.enter_context(runner)
            runner.client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            # Both will import Prefect to unpack a task, and must have its settings by then. So must a later worker.
            runner.client.run_on_scheduler(privacy.apply)
            runner.client.register_worker_callbacks(privacy.apply)
        except (OSError, ValueError, ImportError) as error:
            raise ChurnwatchError(
                f"The Dask cluster of compare.dask_scheduler cannot be used ({type(error).__name__}). Start its "
                "scheduler and a worker with churnwatch installed, or remove that key to run on threads."
            ) from None
        yield Cluster(runner, config)


class Cluster:
    """A job's `Workers` on Dask. Dask gives a lost worker's task to another, so any work may run more than once."""

    def __init__(self, runner: Any, config: Config) -> None:
        self._runner, self._config = runner, config
        # Prefect would pickle a step that submits work along with it, and with that step the ledger and the labels.
        self._outside_steps = copy_context()

    def ahead(self) -> int:
        """One batch for each thread that the workers have now."""
        with _explained("a count of its workers"):
            return int(sum(self._runner.client.nthreads().values()))

    def submit(self, name: str, batch_date: date, work: Work[T], *, reads: bool = False) -> Pending[T]:
        """Begins work on the store's files, which the worker opens for itself."""
        return self.start(name, batch_date, partial(_with_files, self._config, work), reads=reads)

    def start(self, name: str, batch_date: date, work: Callable[[], T], *, reads: bool = False) -> Pending[T]:
        """Begins `work`, which must be picklable, as the task `name` of a batch."""
        run_name = f"{name}-{batch_date}"
        task, sealed = private_task(_run_sealed, name, run_name=run_name, reads=reads), _Sealed(work)
        with _explained(run_name):
            future = self._outside_steps.run(self._runner.submit, task, {"work": sealed})
        return partial(self._result, future, run_name)

    def _result(self, future: PrefectFuture["_Sealed[T]"], run_name: str) -> T:
        client = self._runner.client
        with _explained(run_name):
            while True:
                try:
                    return future.result(timeout=_POLL_SECONDS).opened()
                except TimeoutError:
                    if not client.nthreads():  # Dask itself would wait for ever
                        client.wait_for_workers(1, timeout=_WAIT_SECONDS)


class _Sealed(Generic[T]):
    """A pickled value. It may hold customers' rows, which no log can quote from here and no scheduler unpacks."""

    def __init__(self, value: T) -> None:
        self._pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def opened(self) -> T:
        return cast(T, pickle.loads(self._pickled))


def _run_sealed(work: _Sealed[Callable[[], T]]) -> _Sealed[T]:
    with reduced():
        return _Sealed(work.opened()())


def _with_files(config: Config, work: Work[T]) -> T:
    try:
        with open_store(config) as store:
            return work(store.files)
    except NoStore:  # its own advice is for the host that runs the flow, which has found the store
        raise NoStore(
            f"A Dask worker does not find the store of {config.file}. Give every worker the same state_dir, "
            f"{DATABASE_URL} and {FILES_URL} as the flow has. Then run the flow again."
        ) from None
    except (SourceError, UsageError) as error:  # the file or variable that it lacks may well be there for the flow
        raise type(error)(f"On a Dask worker: {error}", *error.args[1:]) from None


@contextmanager
def _explained(doing: str) -> Iterator[None]:
    """The work's own errors arrive as ours. Any other is Dask's, which has many types for a lost connection."""
    try:
        yield
    except ChurnwatchError:
        raise
    except Exception as error:
        raise ChurnwatchError(
            f"The Dask cluster of compare.dask_scheduler failed during {doing} ({type(error).__name__}). Look in its "
            "logs for a lost worker or scheduler, or a lack of memory. Then run the flow again: what it has recorded "
            "stays."
        ) from None
