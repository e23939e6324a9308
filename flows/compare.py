"""The monthly comparison. Each fold is a task, on threads or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.analyses.compare import FOLDS_AT_ONCE, NotDue, compare, compare_if_due
from evalcore.jobs.analyses.compare_fold import train_fold
from evalcore.jobs.programme import Programme
from evalcore.reports.text.sentences import say
from evalcore.rules.comparison.run import FoldPredictions
from evalcore.rules.records.comparisons import Fold

from . import privacy
from .runs import Summary, monitored, supervise
from .tasks import reduced

_WAIT_SECONDS = 60  # for the scheduler to answer, and then for its first worker


@monitored
def monthly_comparison(config: str | None = None, reuse_weeks: bool = False) -> Summary:
    """Compares challengers with the champion on weeks that no earlier comparison has used, if there are any.

    With `reuse_weeks` it takes the latest weeks, used or not, as `churnwatch compare` does.
    """

    def work(programme: Programme, now: datetime) -> Summary:
        job = compare if reuse_weeks else compare_if_due
        compared = job(programme, now, run_folds=_as_tasks)
        if isinstance(compared, NotDue):
            return Summary("No comparison is due", (say(compared.reason),))
        result = compared.result
        # A failed challenger's own error may quote a feature's value, so it stays in the report.
        verdicts = [say(rival.summary) for rival in result.challengers.values()]
        return Summary(say(result.summary), (*verdicts, *map(say, result.notes)), compared.report)

    return supervise(config, work)


@task(
    name="train-fold",
    task_run_name="train-fold-{batch_date}",
    cache_policy=NO_CACHE,
    persist_result=False,
    log_prints=False,
)
def _fold_task(batch_date: date, work: Callable[[], FoldPredictions]) -> FoldPredictions:
    """`work` holds the config and the digests of frozen batches. The worker reads the rows itself."""
    with reduced():
        return work()


def _as_tasks(config: Config, folds: Sequence[Fold]) -> list[FoldPredictions]:
    address = config.compare.dask_scheduler
    with _on_dask(address) if address else _on_threads() as runner:
        futures = [
            runner.submit(_fold_task, {"batch_date": fold.test, "work": partial(train_fold, config, fold)})
            for fold in folds
        ]
        return [future.result() for future in futures]


@contextmanager
def _on_threads() -> Iterator[TaskRunner[Any]]:
    with ThreadPoolTaskRunner[Any](FOLDS_AT_ONCE) as runner:
        yield runner


@contextmanager
def _on_dask(address: str) -> Iterator[TaskRunner[Any]]:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise UsageError("compare.dask_scheduler needs the `dask` extra: pip install '.[dask]'.") from None
    with ExitStack() as stack:
        # Given no server's address, each worker would start an embedded server of its own.
        stack.enter_context(temporary_settings({PREFECT_API_URL: str(get_client(sync_client=True).api_url)}))
        try:
            runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": _WAIT_SECONDS}))
            runner.client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            # Both will import Prefect to unpack a task, and must have its settings by then.
            runner.client.run_on_scheduler(privacy.apply)
            runner.client.run(privacy.apply)
        except (OSError, ValueError, ImportError) as error:
            raise ChurnwatchError(
                f"The Dask cluster of compare.dask_scheduler cannot be used ({type(error).__name__}). Start its "
                "scheduler and a worker with churnwatch installed, or remove that key to run on threads."
            ) from None
        yield runner
