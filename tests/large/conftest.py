import contextlib

import dask
import pytest
from distributed import Client, LocalCluster


@contextlib.contextmanager
def running_cluster(workers, threads):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with (
        LocalCluster(n_workers=workers, threads_per_worker=threads, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="package")
def shared_cluster():
    with running_cluster(2, 2) as client:
        yield client


@pytest.fixture
def client(shared_cluster):
    with dask.config.set(scheduler=shared_cluster):
        yield shared_cluster


@pytest.fixture
def own_client():
    """A cluster that a test may damage."""
    # A replacement worker is sent Dask's settings, so the client cannot be among them.
    by_name = dask.config.set(scheduler="dask.distributed")
    with by_name, running_cluster(2, 1) as client, client.as_current():
        yield client
        # Closing can fail or hang while a worker is being replaced.
        client.wait_for_workers(2, 60)
        for nanny in client.cluster.workers.values():
            client.sync(nanny.process.running.wait, callback_timeout=60)


@pytest.fixture(params=["local", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
