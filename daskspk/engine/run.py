"""A whole run: survey, plan, compute, assemble."""

from os import PathLike

import xarray as xr

from daskspk.engine.cluster import Workers
from daskspk.engine.cube import assemble
from daskspk.engine.driver import compute, on_cluster, persist
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.raw_scores import write_scores
from daskspk.errors import DaskspkError, refuse
from daskspk.store import Store, results


def run(
    request: Request,
    store: Store,
    workers: Workers,
    progress: Progress,
    out: str | PathLike[str] | None,
) -> xr.Dataset:
    """Damage may reach back to the decoded audio, so each new attempt starts at the survey."""

    def attempt() -> xr.Dataset:
        prepared = prepare(request, store, workers, progress)
        if (plan := prepared.plan) is None:
            raise DaskspkError("\n".join(prepared.problems))
        failures = compute(list(plan.targets()), store, on_cluster(workers.client), progress)
        cube = assemble(plan, store, failures, prepared.survey.bad_files)
        if cube.eer.isnull().all():
            causes = zip(cube.system.values, cube.failure.values, strict=True)
            refuse("every system failed", [f"{name}: {cause}" for name, cause in causes])
        if out is not None:
            with results.replacing(out) as draft:
                cube.to_zarr(draft, consolidated=False)
                write_scores(plan, store, draft)
        return cube

    return persist(attempt, store)
