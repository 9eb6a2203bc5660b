"""A whole run: ingest, plan, compute, assemble."""

import xarray as xr

from daskspk.engine.cube import assemble
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise, missing, with_retries
from daskspk.engine.estimates import refuse_too_large
from daskspk.engine.groups import traceable
from daskspk.engine.plan import Plan
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.publishing import Destination, publish
from daskspk.engine.status import Journal
from daskspk.errors import refuse
from daskspk.store import Store


def run(request: Request, to: Destination, workers: Workers, journal: Journal) -> xr.Dataset:
    """Damage may reach back to the decoded audio, so each new attempt ingests it again."""

    def attempt() -> xr.Dataset:
        plan = prepare(request, to.store, workers, journal).checked()
        return finish(plan, to, workers, journal)

    return with_retries(attempt, to.store)


def admit(plan: Plan, store: Store, workers: Workers) -> bool:
    """Refuse what the workers cannot do. Returns whether there is anything to do."""
    if nodes := missing(plan.targets, store):
        refuse_too_large(plan, nodes, workers.memory())
        workers.must_offer(nodes)
    return bool(nodes)


def finish(plan: Plan, to: Destination, workers: Workers, journal: Journal) -> xr.Dataset:
    store, layout, failures = to.store, CubeLayout.of(plan), {}
    journal.claim(plan.keys())
    if admit(plan, store, workers):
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
