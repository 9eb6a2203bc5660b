"""Which finished work may be used again: not a plug-in's after a change, nor what is to be redone.

What a plug-in loads is known only once it has run. So its keys hold a revision number, workers
record what it loads under that number, and a later run takes a revision whose inputs are unchanged.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from daskspk.engine.dask import preflight
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.plan import Plan
from daskspk.graph.loaded import NEVER_TRUE, record_inputs, recorded_inputs
from daskspk.graph.node import walk
from daskspk.plugins.code import Code
from daskspk.plugins.inputs import changed
from daskspk.store import Store
from daskspk.systems.catalogue import System


def choose_revisions(codes: Iterable[Code], store: Store, workers: Workers) -> None:
    """Give each the latest revision whose inputs are as recorded, or else a new one."""
    chosen: dict[tuple[str, str], int] = {}
    for code in codes:
        if (key := (code.call, code.digest)) not in chosen:
            records = recorded_inputs(store, code)
            valid = (n for n in sorted(records, reverse=True) if _holds(records[n], code, workers))
            chosen[key] = next(valid, max(records, default=-1) + 1)
        code.revision = chosen[key]


def retire_plugins(systems: Iterable[System], store: Store) -> None:
    """All that these systems' plug-ins have made, in any experiment, is not used again."""
    for code in plugins_of(systems):
        for revision in recorded_inputs(store, code):
            record_inputs(store, replace(code, revision=revision), NEVER_TRUE)


def withdraw_work(systems: Iterable[System], plan: Plan, store: Store) -> None:
    """All that the systems' figures rest on, but for the audio and imported scores."""
    finished = store.finished() - set(plan.inputs.packs)
    for node in walk(node for system in systems for node in plan.figures_of(system.name)):
        if node.key in finished:
            store.withdraw(node.key)


def _holds(inputs: list[tuple[str, str]], code: Code, workers: Workers) -> bool:
    """A cluster's workers have files and libraries of their own, so they are the ones to ask."""
    if len(merged := dict(inputs)) < len(set(inputs)):
        return False  # one of them changed while the revision was in use
    if not workers.is_remote:
        return not changed(merged, code.folder)
    return not any(preflight.on_workers(workers.client(), changed, merged, code.folder).values())


def plugins_of(systems: Iterable[System]) -> Iterator[Code]:
    return (plugin.code for system in systems for plugin in system.back_end.plugins())
