"""Setting workers up once their cluster is running, as with a resource such as a GPU."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from distributed import Status, WorkerPlugin

from daskspk.engine.dask import heap, tls


class OwnWorker(WorkerPlugin):
    """For a cluster that was started for this run. Local workers do the same in their preload."""

    def setup(self, worker: Any) -> None:
        tls.keep_errors_apart()
        heap.keep()


@dataclass
class Offer(WorkerPlugin):
    """A plug-in of Dask's, so that the worker gets it again if it is restarted."""

    worker: Any  # its name; local workers are numbered from zero
    resources: Mapping[str, float]
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"daskspk-{self.worker}-{self.resources}"

    async def setup(self, worker: Any) -> None:
        if worker.name == self.worker:
            os.environ.update(self.environment)
            await worker.set_resources(**self.resources)
            # The scheduler looks at waiting tasks when a worker resumes, but not on a new resource.
            if worker.status == Status.running:
                worker.status = Status.paused
                worker.status = Status.running
