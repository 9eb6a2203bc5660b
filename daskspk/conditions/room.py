"""A room, simulated or recorded."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from daskspk.arrays import Hertz, Seconds
from daskspk.audio.mixing import reverberate
from daskspk.audio.rooms import LEAD, response_length, reverberation_time, simulated_response
from daskspk.audio.signal import Signal
from daskspk.conditions.bank import Banked, Role, Supply
from daskspk.corpus.clips import SAMPLES, Clip, describe
from daskspk.graph.cost import Cost
from daskspk.graph.node import Values, stage
from daskspk.seeding import generator
from daskspk.settings.section import Count, Positive


class Room(Banked):
    """Each utterance is heard in one of some rooms.

    Attributes:
        rt60: The time in which the reverberation falls by 60 dB.
        distance: From the speaker to the microphone, in metres.
        rooms: How many are simulated.
        recorded: In place of those three, the name of some impulse responses in `channel.path`.
    """

    name = "room"
    acts_on = "speech"
    records: ClassVar[Mapping[str, str]] = {
        "response": "which of the impulse responses",
        "rt60": "its reverberation time as measured (T30), in seconds",
    }

    rt60: Annotated[Positive, Field(ge=0.15, le=4)] = 0.5
    distance: Annotated[Positive, Field(ge=0.2, le=10)] = 2.0
    rooms: Annotated[Count, Field(le=200)] = 12
    recorded: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.recorded and self.model_fields_set & {"rt60", "distance", "rooms"}:
            raise ValueError("a recorded room has its own; remove rt60, distance and rooms")
        return self

    def clips_from(self, supply: Supply) -> Sequence[Clip]:
        if self.recorded:
            return supply.rooms[self.recorded]
        settings = self.model_dump(exclude={"recorded"})
        return supply.made(
            simulate_rooms(rate=supply.rate, seed=supply.seed, role=supply.role, **settings)
        )

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        number, response = self.bank.draw(random)
        # Far from the speaker, a reflection may be louder than the direct sound.
        heard = reverberate(signal.samples, response, None if self.recorded else LEAD)
        rt60 = reverberation_time(response, signal.rate)
        return signal.with_samples(heard, response=number, rt60=rt60)


def _simulating(rt60: Seconds, rooms: int, rate: Hertz) -> Cost:
    samples = response_length(rt60, rate)
    working = (4 * rooms + 200) * samples + 2**20
    return Cost({SAMPLES: (rooms * samples,)}, working, rooms * rt60 / 5)


@stage("make rooms", cost=_simulating)
def simulate_rooms(
    rt60: Seconds, distance: float, rooms: int, rate: Hertz, seed: int, role: Role
) -> Values:
    """The settings are not in the seed, so a sweep of one varies nothing else."""
    randoms = (generator(seed, "room", role, number) for number in range(rooms))
    responses = [simulated_response(rt60, distance, rate, random) for random in randoms]
    starts = accumulate(map(len, responses), initial=0)
    clips = [describe(r, at, rate, speech=False) for r, at in zip(responses, starts, strict=False)]
    return {SAMPLES: np.concatenate(responses), "clips": clips}
