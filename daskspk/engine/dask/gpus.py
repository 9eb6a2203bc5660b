"""Networks on GPUs: one worker feeds each GPU, and all the workers mix audio for those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from daskspk.arrays import Array, Hertz
from daskspk.conditions.batch import Batch
from daskspk.engine.dask.driver import Graph, Key
from daskspk.engine.dask.networks import network_of
from daskspk.engine.dask.task import Job
from daskspk.graph.cost import unknown
from daskspk.graph.node import stage
from daskspk.networks import Network
from daskspk.systems.audio import Audio
from daskspk.systems.embedding import network_embeddings

GPU = {"GPU": 1.0}  # the resource that a worker offers, as under dask-cuda


def sees_gpu(network: Network) -> bool:
    """Its library may be a build for CPUs alone."""
    return network.toolkit.sees_gpu()


@dataclass(frozen=True)
class Mixed:
    """Stands for an `Audio` whose waveforms another worker has made."""

    batch: Batch
    rate: Hertz
    samples: list[Array]

    def waveforms(self) -> Iterator[Array]:
        return iter(self.samples)


@stage("mix", stored=False, cost=unknown)
def mixed_audio(audio: Audio) -> Mixed:
    return Mixed(audio.batch, audio.rate, list(audio.waveforms()))


def split(graph: Graph, libraries: set[str], ahead: int) -> tuple[Graph, set[Key], dict[Key, Key]]:
    """Give the mixing for each embedding on a GPU a task of its own. No key in the store changes.

    Returns the graph, the tasks that need a GPU, and for each mixing the task that it must wait
    for, so that at most `ahead` batches are held in memory.
    """
    tasks: Graph = {}
    on_gpu, gates, embedded = set(), {}, []
    for name, (run, job, *parents) in graph.items():
        if (network := network_of(job.params)) and network.library in libraries:
            on_gpu.add(name)
            if job.stage is network_embeddings:
                mixing, job = _halves(job)
                tasks[first := (mixed_audio.name, name[1])] = (run, mixing, *parents)
                parents = [first]
                embedded.append(name)
                if len(embedded) > ahead:
                    gates[first] = embedded[-1 - ahead]
        tasks[name] = (run, job, *parents)
    return tasks, on_gpu, gates


def _halves(job: Job) -> tuple[Job, Job]:
    key, rest = f"{job.key}-mixed", dict(job.params)
    mixing = replace(job, stage=mixed_audio, key=key, params={"audio": rest.pop("audio")})
    return mixing, replace(job, params=rest, inputs={"audio": key}, awaited=(key,), plugin=None)
