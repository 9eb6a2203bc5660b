"""Sharing noise out between training and tests, so that no sample serves both."""

from collections.abc import Mapping, Sequence
from math import ceil

from daskspk.errors import DaskspkError
from daskspk.settings.experiment import Noise
from daskspk.stages.mixing import NoiseType, Stretch
from daskspk.stages.survey import Clip


def share_out(
    noise: Noise, clips: Mapping[str, Sequence[Clip]]
) -> tuple[dict[str, NoiseType], dict[str, NoiseType]]:
    """The training noises and the test noises.

    Training takes the first half of a type, whether or not it is tested, so that no model
    depends on the list of test noises. Tests take all that training left, under any name.
    """
    train = {name: NoiseType(name.lower(), _first_half(clips[name])) for name in noise.train}
    taken: dict[str, int] = {}
    for stretch in (s for kind in train.values() for s in kind.stretches):
        taken[stretch.clip.digest] = max(stretch.stop, taken.get(stretch.clip.digest, 0))
    test = {}
    for name in noise.test:
        rest = [Stretch(clip, taken.get(clip.digest, 0), clip.samples) for clip in clips[name]]
        test[name] = NoiseType(name.lower(), tuple(s for s in rest if s.start < s.stop))
        if rest and not test[name].stretches:
            raise DaskspkError(f'training uses all the files of the test noise "{name}"; add one')
    return train, test


def _first_half(clips: Sequence[Clip]) -> tuple[Stretch, ...]:
    if len({clip.digest for clip in clips}) == 1:
        return (Stretch(clips[0], 0, clips[0].samples // 2),)
    return tuple(Stretch(clip, 0, clip.samples) for clip in clips[: ceil(len(clips) / 2)])
