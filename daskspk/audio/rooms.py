"""Simulating a room's impulse response, and measuring one."""

import math
import threading

import numpy as np

from daskspk.arrays import TINY, Array, Hertz, Seconds
from daskspk.errors import DaskspkError

SMALLEST, LARGEST = (4.0, 3.5, 2.5), (8.0, 6.0, 3.3)  # metres
CLEARANCE = 0.6  # metres between a wall and the speaker or the microphone
SOUND = 343  # metres a second
LEAD = 40  # samples before the direct sound: half of pyroomacoustics' filter for fractional delays
SCATTERING, REFLECTIONS, RAYS = 0.3, 3, 2000
TOLERANCE, MAX_TRIES = 0.02, 90

_lock = threading.Lock()  # pyroomacoustics has one random generator for the process


def simulated_response(
    rt60: Seconds, distance: float, rate: Hertz, random: np.random.Generator
) -> Array:
    """Of a random shoebox, with the direct sound at `LEAD`. The draws do not depend on `rt60`.

    Formulas miss the RT60 by 10% or more, so the walls' absorption is corrected until it is met.
    In a dry room a few late rays decide the measure, so every third try draws other rays.
    """
    size, turn = random.uniform(SMALLEST, LARGEST), random.uniform(0, np.pi / 2)
    rise = random.uniform(-0.1, 0.1) * min(distance, 3)
    across = math.sqrt(distance**2 - rise**2)
    apart = np.array([across * math.cos(turn), across * math.sin(turn), rise])
    size = np.maximum(size, apart + 2 * CLEARANCE + 0.5)
    speaker = CLEARANCE + random.random(3) * (size - apart - 2 * CLEARANCE)
    speaker[2], seed = random.uniform(1.2, 1.7), int(random.integers(2**63))
    # Eyring's formula: each reflection keeps exp(-loss) of the energy.
    loss = 24 * math.log(10) / SOUND / (2 * (1 / size).sum()) / rt60
    for attempt in range(MAX_TRIES):
        absorption = 1 - math.exp(-loss)
        response = _traced(size, speaker, speaker + apart, absorption, rate, seed + attempt // 3)
        response = response[round(distance / SOUND * rate) :][: response_length(rt60, rate)]
        ratio = reverberation_time(response, rate) / rt60
        if abs(ratio - 1) < TOLERANCE:
            return response
        loss *= ratio
    raise DaskspkError(
        f"a room that spans {distance:g} m cannot be given an RT60 of {rt60:g} s; raise rt60, or "
        "lower distance"
    )


def response_length(rt60: Seconds, rate: Hertz) -> int:
    """At most: what lies over 70 dB down is cut off."""
    return LEAD + round(1.2 * rt60 * rate)


def _traced(
    size: Array, speaker: Array, microphone: Array, absorption: float, rate: Hertz, seed: int
) -> Array:
    """Image sources give the early reflections, and rays the rest."""
    import pyroomacoustics as pra

    with _lock:
        pra.random.seed(seed)
        walls = pra.Material(absorption, SCATTERING)
        room = pra.ShoeBox(size, rate, materials=walls, max_order=REFLECTIONS, ray_tracing=True)
        room.set_ray_tracing(n_rays=RAYS)
        room.add_source(speaker).add_microphone(microphone)
        threads = pra.constants.get("num_threads")
        pra.constants.set("num_threads", 1)  # or the rounding would follow the machine's cores
        room.compute_rir()
        pra.constants.set("num_threads", threads)
    return np.asarray(room.rir[0][0], np.float32)


def reverberation_time(response: Array, rate: Hertz) -> Seconds:
    """T30 of ISO 3382: a line through Schroeder's decay curve from −5 to −35 dB, out to −60 dB.

    >>> round(reverberation_time(10 ** (-3 * np.arange(8000) / 4000), 8000), 3)
    0.5
    """
    energy = np.square(response[::-1], dtype=float).cumsum()[::-1]
    decay = 10 * np.log10(energy / energy[0] + TINY)
    fitted = np.flatnonzero((decay < -5) & (decay > -35))
    if len(fitted) < 2 or decay[fitted[0]] == decay[fitted[-1]]:
        return math.nan
    times = fitted - fitted.mean()
    return float(-60 * (times @ times) / (times @ decay[fitted]) / rate)
