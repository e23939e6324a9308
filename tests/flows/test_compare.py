from dataclasses import replace
from functools import partial

import cloudpickle
import pytest
from evalcore.flows import compare as flows
from evalcore.flows.context import simulated

from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.compare_fold import train_fold
from tests.support.clusters import local_cluster
from tests.support.comparing import QUICK, compared, stored, with_history

pytestmark = pytest.mark.usefixtures("prefect_api", "no_pages")

BOTH = QUICK.replace('"logistic"', '"logistic", "boosting", "tests.support.estimators:raises"')


def run(team, **options):
    with simulated(team.at(hour=2)):
        return flows.monthly_comparison(str(team.path), **options)


def figures(result):
    return replace(result, summary=None, development=False, seen_before=())


def test_the_flow_equals_the_command_and_then_waits_for_new_weeks(team):
    summary = run(with_history(team, settings=BOTH))
    assert summary.report.endswith("comparison-1.html") and "RuntimeError" not in str(summary)
    quiet = run(team)
    assert quiet.headline == "No comparison is due" and "used every matured batch" in quiet.lines[0]
    (by_flow,) = stored(team)
    assert figures(by_flow) == figures(compared(team))
    assert len(cloudpickle.dumps(partial(train_fold, team.config, by_flow.folds[-1]))) < 10_000


def test_too_little_history_ends_the_monthly_run_quietly(team):
    assert "Too little history" in run(with_history(team, 6)).lines[0]
    assert not stored(team) and not team.messages()


def test_a_dask_cluster_of_two_worker_processes_gives_identical_results(team, lacking):
    run(with_history(team, settings=BOTH))
    with local_cluster(lacking, n_workers=2) as cluster, cluster.get_client() as client:
        team.add(f'dask_scheduler = "{cluster.scheduler_address}"')
        run(team, reuse_weeks=True)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (len(done), sum(done.values())) == (2, 3)
    on_threads, on_dask = stored(team)
    assert figures(on_dask) == figures(on_threads)


def test_a_scheduler_with_no_worker_fails_with_the_remedy_and_is_recorded(team, lacking, monkeypatch):
    monkeypatch.setattr("evalcore.flows.cluster._WAIT_SECONDS", 2)
    with local_cluster(lacking, n_workers=0) as cluster:
        with_history(team, 10).add(f'dask_scheduler = "{cluster.scheduler_address}"')
        with pytest.raises(ChurnwatchError, match="Start its scheduler and a worker"):
            run(team)
    assert "Dask cluster" in stored(team)[0].failure.values["error"]
