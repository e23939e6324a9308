"""A Dask cluster of worker processes that listens only on this machine."""


def local_cluster(lacking, **options):
    try:
        from distributed import LocalCluster
    except ImportError:
        lacking("the dask extra is not installed")
    # With the dashboard off the scheduler still serves HTTP, by default on every interface.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        host="127.0.0.1", threads_per_worker=1, dashboard_address=None, scheduler_kwargs=scheduler, **options
    )
