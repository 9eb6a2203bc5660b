"""A run that a standing scheduler finishes, once this machine has uploaded the audio."""

import xarray as xr
from distributed import Future, fire_and_forget, worker_client

from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import with_retries
from daskspk.engine.plan import Inputs, Plan, make_plan
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.publishing import Destination
from daskspk.engine.run import admit, finish
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError
from daskspk.store import results


def detach(request: Request, to: Destination, workers: Workers, journal: Journal) -> Plan:
    """All of a run that needs this machine's files. `hand_over` does the rest."""
    plan = with_retries(lambda: prepare(request, to.store, workers, journal).checked(), to.store)
    admit(plan, to.store, workers)
    if to.out:
        workers.must_reach(results.beside(to.out, "status.json"), "--out")
    journal.claim(plan.keys())
    journal.layout(CubeLayout.of(plan))
    journal.state = "submitted"
    return plan


def hand_over(plan: Plan, to: Destination, workers: Workers) -> Future[xr.Dataset]:
    client = workers.client()
    future = client.submit(finish_on_cluster, _Sealed(plan.inputs), _Sealed(to), pure=False)
    fire_and_forget(future)
    client.run_on_scheduler(int)  # a round trip, so that nothing is left unsent on exit
    return future


class _Sealed:
    """Dask would search a dataclass for futures, and rebuild it."""

    def __init__(self, value: object) -> None:
        self.value = value


def finish_on_cluster(sealed: _Sealed, where: _Sealed) -> xr.Dataset:
    """If its worker dies, Dask starts this again on another, and it resumes."""
    inputs, to = sealed.value, where.value
    assert isinstance(inputs, Inputs)
    assert isinstance(to, Destination)
    with (
        worker_client() as client,
        Journal(to.store, to.out, Progress()) as journal,
        Workers(to.store, journal, client) as workers,
    ):

        def attempt() -> xr.Dataset:
            if not to.store.finished().issuperset(inputs.packs):
                raise DaskspkError("some decoded audio is lost; run the same command to upload it")
            return finish(plan, to, workers, journal)

        plan = make_plan(inputs)
        return with_retries(attempt, to.store)
