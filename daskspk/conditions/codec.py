"""A speech or audio codec."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from numpy.random import Generator
from pydantic import ConfigDict, Field, model_validator

from daskspk.audio.codecs import FORMATS, amr_library, round_trip
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.errors import DaskspkError, unknown
from daskspk.settings.section import Count


class Codec(Degradation):
    """Encodes and decodes, and removes the delay.

    Attributes:
        codec: Its `name` in the experiment file.
        bitrate: In bits a second. The default is the codec's usual one.
        rate: The codec's sample rate. The default is the nearest to the audio's that it has.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name = "codec"
    records: ClassVar[Mapping[str, str]] = {"bitrate": "the bits a second that were really spent"}

    codec: str = Field(default="opus", alias="name")
    bitrate: Count | None = None
    rate: Count | None = None

    @model_validator(mode="after")
    def _offered(self) -> Self:
        if self.codec not in FORMATS:
            raise ValueError(unknown("codec", self.codec, FORMATS))
        offered = FORMATS[self.codec].bitrates
        if self.rate and self.rate not in offered:
            raise ValueError(
                f"{self.codec} has no rate {self.rate}; it has {_listed([[*offered]])}"
            )
        bitrates = [offered[self.rate]] if self.rate else list(offered.values())
        if self.bitrate and not any(self.bitrate in each for each in bitrates):
            at = f" at {self.rate} Hz" if self.rate else ""
            raise ValueError(
                f"{self.codec} has no bitrate {self.bitrate}{at}; it has {_listed(bitrates)}, in "
                "bits a second"
            )
        if self.codec == "amr":
            try:
                amr_library()
            except DaskspkError as error:
                raise ValueError(error) from None
        return self

    @property
    def seconds_per_second(self) -> float:
        return FORMATS[self.codec].seconds_per_second

    @property
    def bytes_per_second(self) -> float:
        """Two float32 copies at the rate that it decodes to, which for Opus is always 48 kHz."""
        return 8 * (48_000 if self.codec == "opus" else self.rate or 0)

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        bitrate = self.bitrate or FORMATS[self.codec].usual
        rate = self.rate or FORMATS[self.codec].rate_for(bitrate, signal.rate)
        samples, reached = round_trip(signal.samples, signal.rate, self.codec, bitrate, rate)
        return signal.with_samples(samples, bitrate=reached)


def _listed(choices: Sequence[Sequence[int]]) -> str:
    if isinstance(choices[0], range):
        return f"any from {choices[0][0]} to {choices[-1][-1]}"
    return ", ".join(map(str, sorted(set[int]().union(*choices))))
