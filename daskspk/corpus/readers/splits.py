"""What the name of a folder says: that it is a split, a part, a speaker or a sitting."""

import re

from daskspk.corpus.manifest import GENDERS

_SPLITS = (
    r"train(?:ing)?|dev(?:elopment)?|test(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?"
    r"|enroll?(?:ment)?"
)
_RATE = r"\d+(?:\.\d+)?k(?:hz)?|\d+000(?:hz)?"
SPLIT = re.compile(rf"(?<![a-z])(?:{_SPLITS})(?=set|data|[^a-z]|$)")
FORMAT = re.compile(
    r"(?:wave?|flac|mp3|mp4|m4a|aac|sph|ogg|opus|aiff|webm)s?(?:[-_]?(?:files|16|44|48|\d+k))?"
    r"|\d+(?:\.\d+)?k(?:hz)?"
)
PART = re.compile(
    r"(?:audios?|data|dataset|clips|speech|recordings|corpus|files|speakers|background)"
    r"(?:[-_ ]?\d+)?|(?:part|set|subset|split|fold|batch|shard|dis[ck]|cd|dvd|vol(?:ume)?|group"
    r"|dr)[-_ ]?(?:\d+|[-_ ][a-z]+)"
)
# Versions of one recording, and classes. They are no speakers, nor parts to be put together.
CLASS = re.compile(
    r"clean|noisy|noises?|raw|originals?|converted|resampled|enhanced|augmented|other|unknown"
    r"|real|fake|spoof|bonafide|angry|happy|sad|neutral"
)
SPEAKER = re.compile(
    r"(?<![a-z])(?:(?:speaker|spkr?|talker|actor|subject|person|user|voice)[-_ ]?\d+"
    r"|id\d{4,}|p\d{3})"
)
SITTING = re.compile(r"sess|day|week|take|rec|call|chap|book|video|visit|\d{4}-?\d\d-?\d\d")
CONVERTED = re.compile(rf"[-_. ](?:{_RATE}|converted|resampled|mono)$", re.IGNORECASE)
NAMES = re.compile(r"(?:dev|val|man)(?![a-z])")  # people have these too


def split_in(name: str) -> str:
    """The split that a name shows, if any.

    >>> [split_in(n) for n in ("TRAIN", "train-clean-100", "vox1_dev_wav", "Valerie")]
    ['train', 'train-clean-100', 'dev', '']
    """
    found = SPLIT.search(name := name.lower())
    return "" if not found else found[0] if found.start() else name


def is_no_speaker(name: str) -> bool:
    """
    >>> [is_no_speaker(n) for n in ("wav48", "Part 2", "female", "test", "test_speaker1", "ann")]
    [True, True, True, True, False, False]
    """
    name = name.lower()
    if SPEAKER.search(name):
        return False
    return bool(
        split_in(name) or FORMAT.fullmatch(name) or PART.fullmatch(name) or GENDERS.get(name)
    )
