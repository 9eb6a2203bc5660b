"""A whole run: ingest, plan, compute, assemble. The same steps finish a detached one."""

from typing import TYPE_CHECKING

import xarray as xr

from daskspk.engine.cube import assemble
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise, missing, with_retries
from daskspk.engine.estimates import refuse_too_large
from daskspk.engine.groups import traceable
from daskspk.engine.plan import Inputs, Plan, make_plan
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.publishing import Destination, publish
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError, refuse
from daskspk.store import Store, results

if TYPE_CHECKING:
    from distributed import Future


def run(request: Request, to: Destination, workers: Workers, journal: Journal) -> xr.Dataset:
    """Damage may reach back to the decoded audio, so each new attempt ingests it again."""

    def attempt() -> xr.Dataset:
        plan = prepare(request, to.store, workers, journal).checked()
        return _finish(plan, to, workers, journal)

    return with_retries(attempt, to.store)


def detach(request: Request, to: Destination, workers: Workers, journal: Journal) -> Plan:
    """All of a run that needs this machine's files. `hand_over` does the rest."""
    plan = with_retries(lambda: prepare(request, to.store, workers, journal).checked(), to.store)
    _admit(plan, to.store, workers)
    if to.out:
        workers.must_reach(results.beside(to.out, "status.json"), "--out")
    journal.claim(plan.keys())
    journal.layout(CubeLayout.of(plan))
    journal.state = "submitted"
    return plan


def hand_over(plan: Plan, to: Destination, workers: Workers) -> Future[xr.Dataset]:
    from distributed import fire_and_forget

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
    from distributed import worker_client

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
            return _finish(plan, to, workers, journal)

        plan = make_plan(inputs)
        return with_retries(attempt, to.store)


def _admit(plan: Plan, store: Store, workers: Workers) -> bool:
    """Refuse what the workers cannot do. Returns whether there is anything to do."""
    if nodes := missing(plan.targets, store):
        refuse_too_large(plan, nodes, workers.memory())
        workers.must_offer(nodes)
    return bool(nodes)


def _finish(plan: Plan, to: Destination, workers: Workers, journal: Journal) -> xr.Dataset:
    store, layout, failures = to.store, CubeLayout.of(plan), {}
    journal.claim(plan.keys())
    if _admit(plan, store, workers):
        journal.layout(layout)
        failures = materialise(plan.targets, store, workers.schedule, journal)
    cube = assemble(layout, store, failures)
    causes = zip(cube.system.values, cube.failure.values, strict=True)
    if failed := [f"{name}: {cause}" for name, cause in causes if cause]:
        journal.state, journal.message = "failed", "\n".join(failed)
    if cube.eer.isnull().all():
        journal.layout(None)
        refuse("every system failed", failed)
    if to.out:
        publish(plan, layout, cube, to, journal)
    journal.layout(None)
    return traceable(cube, layout, store, to.out)
