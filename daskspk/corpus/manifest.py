"""The manifest: a list of utterances, which is all that the rest knows of a corpus."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

from daskspk.audio.decoding import Origin

KNOWN = ("recording", "gender", "split")  # the metadata that protocols use
LABELS = ("id", "speaker", "seed")  # the results have `test_id` and so on already
GENDERS = {
    **dict.fromkeys(("female", "females", "female_feminine", "woman", "women"), "f"),
    **dict.fromkeys(("male", "males", "male_masculine", "man", "men"), "m"),
    **dict.fromkeys(("unknown", "unk", "u", "n/a", "na", "nan", "none", "null", "-", "?"), ""),
    "do_not_wish_to_say": "",
}


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    origin: Origin
    recording: str = ""  # the sitting, chapter or video; empty where the layout does not show it
    gender: str = ""  # "f", "m", the corpus's own word for another, or empty
    split: str = ""  # in lower case
    corpus: int = 0  # 0 is the main corpus; the background corpora follow
    # A table's other columns. Its rows share one tuple of names, which takes less memory than a
    # dict for each. Keys leave out fields that are not compared.
    columns: tuple[str, ...] = field(default=(), compare=False)
    values: tuple[str, ...] = field(default=(), compare=False)

    @property
    def has_speaker(self) -> bool:
        """Where nobody knows who speaks, the id stands for the speaker, as in Kaldi."""
        return self.speaker != self.id

    @property
    def metadata(self) -> dict[str, str]:
        """All that the corpus says about it, as text. What is unknown is empty."""
        known = {name: getattr(self, name) for name in KNOWN}
        return known | dict(zip(self.columns, self.values, strict=True))


@lru_cache(1000)
def column_names(headings: tuple[str, ...]) -> tuple[str, ...]:
    """Distinct names that are safe as part of a variable's name, and so of a folder's.

    >>> column_names(("Age (years)", "../mic", "MIC", "seed", "%"))
    ('age_years', 'mic', 'mic_2', 'seed_2', 'column')
    """
    taken = dict.fromkeys(reserved := (*KNOWN, *LABELS))
    for heading in headings:
        name = re.sub(r"\W+", "_", heading.casefold()).strip("_")[:50] or "column"
        numbered = (f"{name}_{number}" if number > 1 else name for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = None
    return tuple(taken)[len(reserved) :]


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Speakers, and each one's utterances, in order of name."""
    groups = defaultdict(list)
    for utterance in sorted(utterances, key=lambda u: u.id):
        groups[utterance.speaker].append(utterance)
    return dict(sorted(groups.items()))


def gender_of(text: str) -> str:
    """
    >>> [gender_of(g) for g in ("Female", "male_masculine", "unknown", "Non-binary")]
    ['f', 'm', '', 'non-binary']
    """
    return GENDERS.get(text := text.strip().lower(), text)
