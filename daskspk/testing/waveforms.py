"""Checks of what takes a waveform: enhancers, degradations and embedders."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.audio.signal import Signal
from daskspk.audio.voices import Voice
from daskspk.conditions.bank import Banked, InMemory
from daskspk.conditions.base import Degradation
from daskspk.corpus.clips import SHORTEST
from daskspk.enhance.base import Enhancer
from daskspk.plugins.checks import checked_vector, checked_waveform
from daskspk.seeding import generator
from daskspk.testing.subjects import Settings, Subject, built, case, require, same


def check_enhancer(enhancer: Subject, settings: Settings = None, *, rate: Hertz = 8000) -> None:
    """Check that an enhancer keeps the length, stays finite, repeats itself and spares its input.

    Args:
        enhancer: A function of `(waveform, rate)`, a class whose instances are such functions, an
            `Enhancer` class or instance, or the name of any of these.
        settings: A component's settings, or the `args` of a function or a class.
        rate: The sample rate to test at, in Hz.

    Raises:
        ContractError: With the input that it failed on, and how.
    """
    _check_waveforms(built(enhancer, Enhancer, settings), rate, tuple)


def check_degradation(
    degradation: Subject, settings: Settings = None, *, rate: Hertz = 8000
) -> None:
    """Check a degradation as an enhancer is checked, and that it draws only from `random`.

    Args:
        degradation: A function of `(waveform, rate, random)`, a `Degradation` class or instance,
            or the name of any of these.
        settings: A component's settings, or a function's other arguments.
        rate: The sample rate to test at, in Hz.

    Raises:
        ContractError: With the input that it failed on, and how.
    """
    subject = built(degradation, Degradation, settings)
    if isinstance(subject, Banked):
        memory = InMemory(rate)
        talker = memory.add("talker", _inputs(rate)["clean speech"], speech=True)
        subject = subject.supplied(memory.supply(0, {}, [talker])).opened(memory)
    _check_waveforms(subject, rate, lambda: (generator(0, "degradation"),))


def check_embedder(embedder: Subject, settings: Settings = None, *, rate: Hertz = 16000) -> None:
    """Check that an embedder's vectors are finite, of one length, and follow from the audio alone.

    Args:
        embedder: A function of `(waveform, rate)`, a class whose instances are such functions, or
            the name of either.
        settings: The `args` of the function or the class.
        rate: The sample rate to test at, in Hz.

    Raises:
        ContractError: With the input that it failed on, and how.
    """
    embed = built(embedder, None, settings)
    vectors = _results(lambda waveform: checked_vector("it", embed(waveform, rate)), rate)
    lengths = sorted({len(vector) for vector in vectors})
    require(len(lengths) == 1, f"its vectors have lengths {lengths}; they must all have one")
    require(not same(*vectors[:2]), "it returned the same vector for two different voices")


def _check_waveforms(subject: Any, rate: Hertz, others: Callable[[], tuple[Any, ...]]) -> None:
    def through_component(waveform: Array) -> Array:
        result = subject(Signal(waveform, rate, clean := waveform.copy()), *others())
        require(isinstance(result, Signal), "it must return signal.with_samples(...)")
        require(result.rate == rate, f"it changed the rate to {result.rate} Hz")
        require(np.array_equal(result.clean, clean), "it replaced the signal's clean reference")
        lengths = f"{result.samples.size:,} samples for {waveform.size:,}"
        length = len(waveform) * getattr(subject, "stretch", 1)
        require(abs(result.samples.size - length) < 1, f"it returned {lengths}; keep the length")
        return checked_waveform("it", result.samples, result.samples, rate)

    def through_function(waveform: Array) -> Array:
        return checked_waveform("it", subject(waveform, rate, *others()), waveform, rate)

    is_component = isinstance(subject, Enhancer | Degradation)
    _results(through_component if is_component else through_function, rate)


def _results(call: Callable[[Array], Array], rate: Hertz) -> list[Array]:
    """For each input. They all go through twice, to show any state that one call leaves behind."""
    inputs, results = _inputs(rate), dict[str, Array]()
    for name, waveform in [*inputs.items()] * 2:
        with case(name):
            result = call(given := waveform.copy())
            require(np.array_equal(given, waveform), "it changed its input; work on a copy")
            require(
                same(results.setdefault(name, result), result),
                "it gave two results for the same input; keep no state between calls, and draw "
                "random numbers only from a fixed seed or from the `random` that is given",
            )
    return list(results.values())


def _inputs(rate: Hertz) -> dict[str, Array]:
    random = generator(0, "contract")
    speak = [partial(Voice.draw(random).speak, rate=rate, random=random) for _ in range(2)]
    clean = speak[0](1.0)
    noisy = (other := speak[1](1.2)) + random.normal(0, 0.03, len(other))
    inputs = {
        "clean speech": clean,
        "noisy speech": noisy,
        f"short speech ({SHORTEST:g} s)": noisy[rate // 5 :][: round(SHORTEST * rate) + 1],
        "loud speech (peaks of 30, as noise at a low SNR gives)": 30 * noisy / np.abs(noisy).max(),
        "quiet speech (peaks of 0.005)": clean / 100,
        "speech after digital silence": np.pad(clean, (rate // 2, 0)),
    }
    return {name: waveform.astype(np.float32) for name, waveform in inputs.items()}
