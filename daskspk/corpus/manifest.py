"""The manifest: a list of utterances, which is all that the rest knows of a corpus."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from daskspk.audio.decoding import Origin


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    origin: Origin
    recording: str = ""  # the sitting, chapter or video; empty where the layout does not show it
    gender: str = ""  # "f", "m" or empty
    split: str = ""  # in lower case
    corpus: int = 0  # 0 is the main corpus; the background corpora follow


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Speakers, and each one's utterances, in order of name."""
    groups = defaultdict(list)
    for utterance in sorted(utterances, key=lambda u: u.id):
        groups[utterance.speaker].append(utterance)
    return dict(sorted(groups.items()))


def gender_of(text: str) -> str:
    """
    >>> gender_of("Female"), gender_of("M"), gender_of("unknown")
    ('f', 'm', '')
    """
    return {"f": "f", "female": "f", "m": "m", "male": "m"}.get(text.strip().lower(), "")
