"""What would make an experiment's figures wrong, found before any training."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocol import Protocol
from daskspk.engine.ingest import Ingested
from daskspk.errors import some


def copies(ingested: Ingested) -> list[list[Utterance]]:
    """The sets of utterances that have the very same samples, and a known speaker."""
    alike = defaultdict(list)
    for utterance in ingested.manifest:
        if utterance.has_speaker:
            alike[ingested.clips[utterance.id].digest].append(utterance)
    return [group for group in alike.values() if len(group) > 1]


def shared_audio(ingested: Ingested) -> Iterator[str]:
    for group in copies(ingested):
        if len({u.speaker for u in group}) > 1:
            yield f"the same audio is under different speakers: {_places(group)}"


def leaks(ingested: Ingested, protocol: Protocol) -> Iterator[str]:
    tested = {u.id for u in protocol.trials.tests}
    learnt = {u.id for model in protocol.trials.models for u in model.utterances}
    learnt.update(u.id for u in protocol.development)
    for group in copies(ingested):
        ids = {u.id for u in group}
        one_speaker = len({u.speaker for u in group}) == 1
        if one_speaker and ids & tested and ids & learnt and len(ids & (tested | learnt)) > 1:
            yield f"the same audio is on both sides of a trial: {_places(group)}"
    # Kaldi's SITW enrols from files that are tests too, so only the trials themselves can tell.
    for model, test in protocol.trials.targets() if protocol.trials.by_labels else ():
        for u in model.utterances:
            if ingested.clips[u.id].digest == ingested.clips[test.id].digest:
                yield f"the same audio is on both sides of a trial: {_places([u, test])}"


def without_copies(ingested: Ingested) -> Ingested:
    """Keep one of each set of copies; or none, if they disagree about the speaker."""
    dropped = {}
    for group in copies(ingested):
        first = int(len({u.speaker for u in group}) == 1)
        for i, utterance in enumerate(group[first:], first):
            dropped[utterance.id] = f"{utterance.origin} is a copy of {group[0 if i else 1].origin}"
    manifest = [u for u in ingested.manifest if u.id not in dropped]
    return replace(ingested, manifest=manifest, bad_files=[*ingested.bad_files, *dropped.values()])


def _places(group: list[Utterance]) -> str:
    return some([str(utterance.origin) for utterance in group])
