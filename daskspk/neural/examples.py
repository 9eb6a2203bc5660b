"""Training examples, degraded afresh at each step. All is done to band powers, which is quick."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from daskspk.arrays import TINY, Array
from daskspk.features.spectra import Analysis
from daskspk.models.xvector import BANDS, band_filters

BATCH, FRAMES = 64, 150
SNRS = -5, 20  # dB
# The shares of a batch that get each degradation. Babble takes the place of another noise.
NOISY, BABBLE, IN_ROOMS, BY_TELEPHONE = 0.85, 0.15, 0.15, 0.08
TALKERS = 5
TILT, ORDERS = 3.0, 6  # dB, and cosines, of a random frequency response


class Examples:
    """From utterances' (frames, bins) magnitudes, and noise's (clips, frames, bands) powers."""

    def __init__(
        self,
        speech: Sequence[Array],
        speakers: Array,
        noise: Array,
        analysis: Analysis,
        speeds: Array,
        seed: int,
        device: str,
    ) -> None:
        def held(values: Array) -> Tensor:
            return torch.as_tensor(values, device=device)

        self._random, self._device = torch.Generator(device).manual_seed(seed), device
        lengths, filters = np.array([len(each) for each in speech]), band_filters(analysis)
        self._speech, self._noise = held(np.concatenate(speech)), held(noise)
        self._starts, self._lengths = held(lengths.cumsum() - lengths), held(lengths)
        # Every speaker is drawn as often, and their long utterances somewhat more than the short.
        self._speakers, shares = held(speakers.astype(int)), np.sqrt(lengths)
        self._shares = held(shares / np.bincount(speakers, shares)[speakers])
        self._speeds = held(speeds.astype(np.float32))
        self._filters = held(np.stack([band_filters(analysis, speed) for speed in speeds]))
        centres = analysis.frequencies.astype(np.float32) @ filters
        self._centres, self._widths = held(centres), held(np.gradient(centres) / np.ptp(centres))
        self._coherence = held(np.sqrt(np.minimum(3 / np.maximum((filters > 0).sum(axis=0), 1), 1)))
        self._coherence = self._coherence.float()
        orders = torch.arange(1, ORDERS + 1, device=device)[:, None]
        bands = torch.arange(BANDS, device=device)
        self._cosines = torch.cos(torch.pi * orders * bands / BANDS) / orders**0.7
        self._times = torch.arange(FRAMES, device=device)

    def batch(self) -> tuple[Tensor, Tensor]:
        """(BATCH, FRAMES, bands) powers, and their classes: one for each speaker at each speed."""
        dry, classes = self._crops()
        speech, rooms = dry.clone(), self._some(IN_ROOMS)
        speech[rooms] += self._reverberation(dry[rooms])
        speech = self._levelled(speech * self._response(BATCH, TILT))
        noise = self._noise_for(dry) * self._gain(BATCH, -SNRS[1], -SNRS[0])
        noise[self._some(1 - NOISY)] = 0
        # Powers add only on average. The fewer bins a band has, the more their phases count.
        phases = torch.cos(self._uniform(0, torch.pi, *noise.shape)) * self._coherence
        power = (speech + noise + 2 * (speech * noise).sqrt() * phases).clamp(min=0)
        calls = self._some(BY_TELEPHONE)
        power[calls] *= self._pass_band(len(calls))
        return power, classes

    def _crops(self) -> tuple[Tensor, Tensor]:
        """An utterance that is too short starts again."""
        chosen = torch.multinomial(self._shares, BATCH, True, generator=self._random)
        speeds, lengths = self._integers(len(self._speeds)), self._lengths[chosen, None]
        pace = self._speeds[speeds, None]
        first = self._uniform(0, 1, BATCH, 1) * (lengths - FRAMES * pace).clamp(min=0)
        frames = self._starts[chosen, None] + (first + pace * self._times).long() % lengths
        power = self._speech[frames].float().square() @ self._filters[speeds]
        return self._levelled(power), self._speakers[chosen] * len(self._speeds) + speeds

    def _noise_for(self, speech: Tensor) -> Tensor:
        clips, length, _ = self._noise.shape
        frames = (self._integers(length)[:, None] + self._times) % length
        noise, babbling = self._noise[self._integers(clips)[:, None], frames], self._some(BABBLE)
        noise[babbling] = sum(speech[babbling - n].roll(17 * n, 1) for n in range(1, TALKERS + 1))
        return self._levelled(noise * self._response(BATCH, TILT))

    def _reverberation(self, dry: Tensor) -> Tensor:
        """A tail that falls by 60 dB in 20 to 100 frames."""
        count, lags = len(dry), self._times[:, None] - self._times
        tails = 10 ** (-6 * lags.clamp(min=0) / self._uniform(20, 100, count, 1, 1)) * (lags > 0)
        wet = tails @ dry / tails[:, -1:].sum(2, keepdim=True) * self._response(count, 2)
        return wet * torch.exp(0.5 * self._normal(*dry.shape)) * self._gain(count, -10, 5)

    def _pass_band(self, count: int) -> Tensor:
        low, high = self._uniform(150, 350, count, 1, 1), self._uniform(3200, 4000, count, 1, 1)
        return 1 / (1 + (low / self._centres) ** 8) / (1 + (self._centres / high) ** 40)

    def _response(self, count: int, decibels: float) -> Tensor:
        return 10 ** (decibels * self._normal(count, 1, ORDERS) @ self._cosines / 10)

    def _levelled(self, power: Tensor) -> Tensor:
        return power / ((power @ self._widths).mean(1)[:, None, None] + TINY)

    def _gain(self, count: int, low: float, high: float) -> Tensor:
        return 10 ** (self._uniform(low, high, count, 1, 1) / 10)

    def _some(self, share: float) -> Tensor:
        order = torch.randperm(BATCH, generator=self._random, device=self._device)
        return order[: round(share * BATCH)]

    def _integers(self, below: int) -> Tensor:
        return torch.randint(below, (BATCH,), generator=self._random, device=self._device)

    def _uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self._random, device=self._device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._random, device=self._device)
