"""Using a saved system: enrolling, verifying and identifying, with no corpus, store or cluster."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.audio.decoding import Choice
from daskspk.errors import BandwidthWarning, DamagedError, DaskspkError
from daskspk.paths import Place
from daskspk.plugins.loading import Plugins, task_plugins
from daskspk.saved import recordings, scorers
from daskspk.saved.documents import decoded, encoded
from daskspk.saved.file import SavedFile
from daskspk.saved.recordings import MIN_SPEECH, Recording
from daskspk.saved.scorers import Models, Speech
from daskspk.saved.user_code import Named, UserCode

NOBODY = "nobody"
LONGEST_NAME = 200


@dataclass(frozen=True)
class Verdict:
    """One recording against one speaker. It is true if it is accepted.

    Attributes:
        speaker: The enrolled name.
        score: As in the evaluation's raw scores. Higher means the same speaker.
        llr: The natural logarithm of the likelihood ratio.
        accepted: Whether `llr` reaches the threshold.
    """

    speaker: str
    score: float
    llr: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Identification:
    """One recording against all the speakers. It is true if it names one.

    Attributes:
        ranking: A `Verdict` for each enrolled speaker, the likeliest first.
    """

    ranking: tuple[Verdict, ...]

    @property
    def speaker(self) -> str:
        """The likeliest speaker, or "nobody" if that one is below the threshold."""
        return self.ranking[0].speaker if self else NOBODY

    def __bool__(self) -> bool:
        return self.ranking[0].accepted


class SavedRecogniser:
    """A trained system and its enrolled speakers, as `daskspk.load` gives it.

    Attributes:
        about: What the system is, how it was calibrated, and its error rates in each condition.
        threshold: The least `llr` that is accepted. Setting it does not change the file.
        min_speech: The seconds of speech below which a recording is refused.
        channel: Which channel to use, counted from 0, or "mix" for their mean. With None,
            channels that differ are refused.
    """

    def __init__(self, file: SavedFile, plugins: Named | Sequence[Named]) -> None:
        self._file, self.about = file, about_of(file)
        self.threshold: float = self.about["threshold"]
        self.min_speech: Seconds = MIN_SPEECH
        self.channel: Choice = None
        self._rate: Hertz = self.about["sample_rate"]
        self._plugins: Plugins = {}
        self._gallery: tuple[dict[str, str], list[Models]] = {}, []
        code = UserCode.of(plugins, self.about["system"])
        with self._running():
            self._system: scorers.Saved = decoded(file.document("system"), code)
            if probe := decoded(file.document("probe")):
                probe.check(self._system, self._rate)

    def __repr__(self) -> str:
        return f"<{self.about['system']} from {self._file.path}>"

    @property
    def speakers(self) -> list[str]:
        """The enrolled names, in order."""
        return list(self._file.stamps())

    def enrol(
        self,
        name: str,
        audio: Recording | Iterable[Recording],
        rate: Hertz | None = None,
        *,
        replace: bool = False,
    ) -> None:
        """Make a speaker's model, and write it to the file. If this fails, nothing has changed.

        Args:
            name: Any text but "nobody".
            audio: One recording or several, each a path or an array of samples.
            rate: The sample rate of the arrays, in Hz. Files know their own.
            replace: Whether a speaker of that name may be replaced. The file has no audio, so the
                new model is made from these recordings alone.

        Raises:
            NoSpeechError: If any of the recordings is silent, or has too little speech.
        """
        name = speaker_name(name)
        if not (given := recordings.listed(audio)):
            raise DaskspkError(f"give at least one recording of {name}")
        speech = self._speech(given, rate)
        with self._running():
            models = scorers.enrolled(self._system, name, speech)
        self._file.add(name, encoded({"name": name, "models": models}), replace=replace)

    def remove(self, name: str) -> None:
        """Erase a speaker's model from the file.

        Args:
            name: An enrolled name.
        """
        self._file.remove(speaker_name(name))

    def verify(self, name: str, audio: Recording, rate: Hertz | None = None) -> Verdict:
        """Say whether a recording is of an enrolled speaker.

        Args:
            name: An enrolled name.
            audio: A path, or an array of samples.
            rate: The sample rate of an array, in Hz.

        Raises:
            NoSpeechError: If the recording is silent, or has too little speech.
        """
        name = speaker_name(name)
        stamps = {name: self._file.stamp(name)}
        if any(each.rivals for each in self._system.back_ends()):  # then all are scored together
            stamps = self._file.stamps() | stamps
        return self._verdicts(self._speech([audio], rate), stamps)[name]

    def identify(self, audio: Recording, rate: Hertz | None = None) -> Identification:
        """Say which enrolled speaker a recording is of, if any.

        Args:
            audio: A path, or an array of samples.
            rate: The sample rate of an array, in Hz.

        Raises:
            NoSpeechError: If the recording is silent, or has too little speech.
        """
        if not (stamps := self._file.stamps()):
            raise DaskspkError(f"nobody is enrolled in {self._file.path}; enrol a speaker first")
        verdicts = self._verdicts(self._speech([audio], rate), stamps)
        return Identification(tuple(sorted(verdicts.values(), key=lambda each: -each.score)))

    def _verdicts(self, test: Speech, stamps: dict[str, str]) -> dict[str, Verdict]:
        models = self._models(stamps)
        with self._running():
            scores = scorers.scores_of(self._system, test, models).tolist()
        calibration = self.about["calibration"]
        llrs = [calibration["slope"] * score + calibration["offset"] for score in scores]
        return {
            name: Verdict(name, score, llr, llr >= self.threshold)
            for name, score, llr in zip(stamps, scores, llrs, strict=True)
        }

    def _models(self, stamps: dict[str, str]) -> list[Models]:
        if (kept := self._gallery)[0] != stamps:
            with self._running():
                speakers = [decoded(content) for content in self._file.speakers(list(stamps))]
                if [each["name"] for each in speakers] != list(stamps):
                    raise DamagedError("a model is under another speaker's name")
                models = scorers.gallery(self._system, {s["name"]: s["models"] for s in speakers})
            kept = self._gallery = stamps, models
        return kept[1]

    def _speech(self, given: list[Recording], rate: Hertz | None) -> Speech:
        waveforms: list[Array] = []
        for audio in given:
            waveform, native = recordings.read(
                audio, rate, self._rate, self.min_speech, self.channel
            )
            if native < (heard := self.about["heard_rate"]):
                warnings.warn(
                    f"a recording has {native:,} Hz, and this system was measured at {heard:,}, so "
                    "its llr and error rates do not hold. For such audio, save a system that was "
                    f"evaluated with sample_rate = {max(native, 8000)}",
                    BandwidthWarning,
                    stacklevel=3,
                )
            if not any(np.array_equal(waveform, other) for other in waveforms):
                waveforms.append(waveform)  # a copy would count as more evidence
        return Speech.of(waveforms, self._rate)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Plug-ins are loaded once, and not checked for changes in each call as a worker's are."""
        with _reading(self._file), task_plugins(ignored=str(self._file.path)) as used:
            used |= self._plugins
            try:
                yield
            except ValueError as error:  # a stage's word for what is not finite
                raise DaskspkError(f"{self.about['system']} failed: {error}") from error
            self._plugins |= used


def load(file: Place, plugins: Named | Sequence[Named] = ()) -> SavedRecogniser:
    """Open a system that `save` wrote. It runs no code but daskspk's and what you name here.

    Args:
        file: The saved system. Speakers are enrolled into this same file.
        plugins: The code of your own that the system needs. Each item is "module:function", the
            function itself, a plug-in's table, the name of a module of extensions, or the path of
            the experiment file that names them all.

    Raises:
        DaskspkError: If the file is damaged, needs code that is not named, or no longer gives the
            scores that it gave when it was saved.
    """
    return SavedRecogniser(SavedFile(file), plugins)


def about_of(file: SavedFile) -> dict[str, Any]:
    with _reading(file):
        return dict(decoded(file.document("about")))


def speaker_name(given: str) -> str:
    """The same for every way to type it."""
    name = unicodedata.normalize("NFC", " ".join(str(given).split()))
    has_controls = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    if not 0 < len(name) <= LONGEST_NAME or has_controls or name.lower() == NOBODY:
        raise DaskspkError(f'a name is 1 to {LONGEST_NAME} characters of text, and not "{NOBODY}"')
    return name


@contextmanager
def _reading(file: SavedFile) -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        raise DaskspkError(f"{file.path} is damaged ({error}); copy or save it again") from None
