"""Synthetic voices: a glottal source through the resonances of a vocal tract."""

from dataclasses import dataclass

import numpy as np
import scipy

from daskspk.arrays import Array, Hertz, Seconds

# The first four formants of eight vowels, in Hz, for a tract of 17 cm.
VOWELS = np.array(
    [
        [280, 2250, 2950, 3550],
        [400, 1950, 2550, 3450],
        [540, 1800, 2480, 3400],
        [680, 1680, 2420, 3350],
        [720, 1120, 2450, 3350],
        [560, 860, 2400, 3300],
        [310, 880, 2250, 3250],
        [500, 1400, 2450, 3350],
    ]
)
BANDWIDTHS = np.array([70, 100, 150, 220])


@dataclass(frozen=True)
class Voice:
    """What stays the same from one of a speaker's utterances to the next."""

    pitch: float  # Hz
    formants: Array  # (vowels, 4), in Hz
    bandwidths: Array  # (4,), in Hz
    tilt: float  # the pole that softens the glottal pulse
    breath: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> Voice:
        stature = random.uniform()
        tract = (1.14 - 0.2 * stature) * random.normal(1, 0.025, 4)
        return cls(
            pitch=230 * 0.42**stature * random.normal(1, 0.08),
            formants=VOWELS * tract * random.normal(1, 0.03, VOWELS.shape),
            bandwidths=BANDWIDTHS * random.uniform(0.7, 1.5, 4),
            tilt=random.uniform(0.7, 0.93),
            breath=random.uniform(0.02, 0.12),
        )

    def speak(self, duration: Seconds, rate: Hertz, random: np.random.Generator) -> Array:
        """Random syllables, with pauses, over a faint hiss."""
        pitch, effort = self.pitch * random.normal(1, 0.05), random.normal(0, 0.02)
        speech = np.zeros(round(duration * rate))
        start = round(0.15 * rate)
        while start + (size := round(random.uniform(0.1, 0.25) * rate)) < len(speech) - rate // 10:
            contour = pitch * np.geomspace(random.normal(1, 0.07), random.normal(1, 0.07), size)
            syllable = self._vowel(contour, min(self.tilt + effort, 0.97), rate, random)
            loudness = random.uniform(0.4, 1) / syllable.std()
            speech[start : start + size] = loudness * syllable * np.hanning(size) ** 0.5
            start += size + round(random.choice([0, 0.01, 0.04, 0.15]) * rate)
        speech += random.normal(0, 0.003, len(speech))
        waveform: Array = (0.5 * speech / np.abs(speech).max()).astype(np.float32)
        return waveform

    def _vowel(self, pitch: Array, tilt: float, rate: Hertz, random: np.random.Generator) -> Array:
        pulses = np.diff(np.floor(np.cumsum(pitch / rate)), prepend=0)
        source = (
            pulses - pulses.mean() + self.breath * pulses.std() * random.normal(size=len(pitch))
        )
        formants = random.choice(self.formants) * random.normal(1, 0.03, 4)
        poles = np.exp((2j * formants - self.bandwidths) * np.pi / rate)[formants < 0.49 * rate]
        vowel: Array = scipy.signal.lfilter(
            [1], np.poly([tilt, *poles, *poles.conj()]).real, source
        )
        return vowel
