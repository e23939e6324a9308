from dataclasses import replace
from functools import partial

import cloudpickle
import pytest
from evalcore.flows import compare as flows
from evalcore.flows.context import simulated

from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.compare_fold import train_fold
from tests.support.comparing import QUICK, compared, stored, with_history

pytestmark = pytest.mark.usefixtures("prefect_api", "no_pages")

BOTH = QUICK.replace('"logistic"', '"logistic", "boosting", "tests.support.estimators:raises"')


@pytest.fixture
def dask_cluster(lacking):
    try:
        from distributed import LocalCluster
    except ImportError:
        lacking("the dask extra is not installed")
    # With the dashboard off the scheduler still serves HTTP, by default on every interface.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return partial(
        LocalCluster, host="127.0.0.1", threads_per_worker=1, dashboard_address=None, scheduler_kwargs=scheduler
    )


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


def test_a_dask_cluster_of_two_worker_processes_gives_identical_results(team, dask_cluster):
    run(with_history(team, settings=BOTH))
    with dask_cluster(n_workers=2) as cluster, cluster.get_client() as client:
        team.add(f'dask_scheduler = "{cluster.scheduler_address}"')
        run(team, reuse_weeks=True)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (len(done), sum(done.values())) == (2, 3)
    on_threads, on_dask = stored(team)
    assert figures(on_dask) == figures(on_threads)


def test_a_scheduler_with_no_worker_fails_with_the_remedy_and_is_recorded(team, dask_cluster, monkeypatch):
    monkeypatch.setattr(flows, "_WAIT_SECONDS", 2)
    with dask_cluster(n_workers=0) as cluster:
        with_history(team, 10).add(f'dask_scheduler = "{cluster.scheduler_address}"')
        with pytest.raises(ChurnwatchError, match="Start its scheduler and a worker"):
            run(team)
    assert "Dask cluster" in stored(team)[0].failure.values["error"]
