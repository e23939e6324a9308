"""The monthly comparison. Each fold is a task, on threads or on a Dask cluster."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from prefect.task_runners import ThreadPoolTaskRunner

from evalcore.config.schema import Config
from evalcore.jobs.analyses.compare import FOLDS_AT_ONCE, NotDue, compare, compare_if_due
from evalcore.jobs.analyses.compare_fold import train_fold
from evalcore.jobs.programme import Programme
from evalcore.reports.text.sentences import say
from evalcore.rules.comparison.run import FoldPredictions
from evalcore.rules.records.comparisons import Fold

from .cluster import on_dask
from .runs import Summary, monitored, supervise
from .tasks import private_task, reduced

_TASK = "train-fold"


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


def _as_tasks(config: Config, folds: Sequence[Fold]) -> list[FoldPredictions]:
    """A fold holds the digests of frozen batches. Its worker reads the rows itself."""
    if config.compare.dask_scheduler:
        with on_dask(config) as cluster:
            pending = [cluster.start(_TASK, fold.test, partial(train_fold, config, fold)) for fold in folds]
            return [result() for result in pending]
    with ThreadPoolTaskRunner[Any](FOLDS_AT_ONCE) as runner:
        futures = []
        for fold in folds:
            task = private_task(_train, _TASK, run_name=f"{_TASK}-{fold.test}")
            futures.append(runner.submit(task, {"work": partial(train_fold, config, fold)}))
        return [future.result() for future in futures]


def _train(work: Callable[[], FoldPredictions]) -> FoldPredictions:
    with reduced():
        return work()
