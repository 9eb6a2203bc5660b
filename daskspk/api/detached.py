"""Leaving a run to a scheduler."""

from collections.abc import Sequence

import xarray as xr
from distributed import Client, Future

from daskspk.api.progress import shown
from daskspk.api.runs import destination, overridden
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.detached import detach, hand_over
from daskspk.engine.preparation import Request
from daskspk.engine.progress import Progress
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError
from daskspk.paths import Place
from daskspk.settings.loading import Config


def submit(
    config: Config,
    client: Client | Place,
    *,
    out: Place | None = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    models: Sequence[Place] = (),
    max_speakers: int | None = None,
    redo: Sequence[str] = (),
    progress: Progress | bool | None = None,
) -> Future[xr.Dataset]:
    """Upload the audio, and leave the rest of a run to a scheduler that is already running.

    The run goes on if the future is dropped or this process ends. `status` follows it.

    Args:
        config: A TOML file, or a dict of the same shape.
        client: A Dask client, a scheduler's address, or a profile that connects to one.
        out: A folder or URL for the results. The workers must be able to write there.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        noise: A path to use in place of its `noise.path`.
        systems: The systems to use in place of its `systems`.
        models: Pretrained networks to use in their place, or beside `systems`: each a built-in
            name, a name on Hugging Face, a folder or an ONNX file.
        max_speakers: Use at most this many speakers in each role.
        redo: Systems to compute again, even if the store has their work.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        A Dask future of the cube.
    """
    experiment = overridden(config, corpus, noise, systems, models, max_speakers)
    request, to = Request.of(experiment, redo), destination(experiment, store, out)
    with shown(progress) as display, Journal(to.store, to.out, display) as journal:
        cluster = Workers(to.store, journal, client)  # left open, for the future's sake
        if cluster.profile and not cluster.profile.is_standing:
            raise DaskspkError(
                "a detached run needs a scheduler that outlives this process; give its address, "
                "or a profile whose class is distributed.Client"
            )
        planned = detach(request, to, cluster, journal)
    return hand_over(planned, to, cluster)
