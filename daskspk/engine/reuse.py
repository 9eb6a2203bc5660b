"""Which finished work may be used again: not a plug-in's after a change, nor what is to be redone.

What a plug-in loads is known only once it has run. So its keys hold a revision number, workers
record what it loads under that number, and a later run takes a revision whose inputs are unchanged.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from daskspk.engine import preflight
from daskspk.engine.cluster import Workers
from daskspk.engine.plan import Plan
from daskspk.plugins.code import Code
from daskspk.plugins.inputs import changed
from daskspk.stages.node import walk
from daskspk.stages.plugins import NEVER_TRUE, record_inputs, recorded_inputs
from daskspk.store import Store
from daskspk.systems.catalogue import System


def revisions(systems: Iterable[System], store: Store, workers: Workers) -> dict[Code, int]:
    """For each plug-in, the latest revision whose inputs are as recorded, or else a new one."""
    chosen = {}
    for code in set(_plugins(systems)):
        records = recorded_inputs(store, code)
        valid = (n for n in sorted(records, reverse=True) if _holds(records[n], code, workers))
        chosen[code] = next(valid, max(records, default=-1) + 1)
    return chosen


def retire_plugins(systems: Iterable[System], store: Store) -> None:
    """All that these systems' plug-ins have made, in any experiment, is not used again."""
    for code in set(_plugins(systems)):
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


def _plugins(systems: Iterable[System]) -> Iterator[Code]:
    for system in systems:
        yield from (plugin.code for plugin in system.params.plugins())
        yield from _plugins(system.members)
