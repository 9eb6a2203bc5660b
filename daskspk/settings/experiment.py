"""What an experiment file may say."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    WrapValidator,
    field_serializer,
    model_validator,
)

from daskspk.plugins.secrets import without_secrets
from daskspk.settings.channels import Channel
from daskspk.settings.section import Count, Location, Section, Several, Share, Whole

type Task = Literal["identification", "verification"]
type Trained = Literal["ubm", "ivector", "x-vector", "plda", "dictionary", "cohort"]
type Layout = Literal[
    "folders", "timit", "librispeech", "voxceleb", "vctk", "cnceleb", "voices", "speech-commands",
    "flat", "kaldi", "lhotse", "table",
]  # fmt: skip
# Adding zero turns -0.0 into 0.0, which has another hash.
type Snr = Annotated[float, Field(ge=-100, le=200), WrapValidator(lambda v, read: read(v) + 0)]


def _each_or_count(value: Any) -> Any:
    if value != "each" and (type(value) is not int or value < 1):
        raise ValueError('should be a number of utterances, at least 1, or "each"')
    return value


def _channel_or_mix(value: Any) -> Any:
    if value != "mix" and (type(value) is not int or value < 0):
        raise ValueError('should be a channel, counted from 0, or "mix"')
    return value


class Source(Section):
    """Where some speech is, and how to read it."""

    path: Location
    layout: Layout | None = None
    pattern: str | None = None
    channel: Annotated[int | Literal["mix"], BeforeValidator(_channel_or_mix)] | None = None
    sa_sentences: bool = True
    microphone: Literal[1, 2] = 1
    run_commands: bool = False
    segment: Annotated[float, Field(ge=0.5)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Background(Source):
    split: str | None = None
    trains: Several[Trained] | None = None
    prefix: str = ""


class Corpus(Source):
    background: Several[Background] = ()
    skip_bad_files: bool = False


class Protocol(Section):
    speakers: Annotated[Count, Field(ge=2)] | None = None
    enrol: Annotated[int | Literal["each"], BeforeValidator(_each_or_count)] | None = None
    test: Count | None = None
    test_seconds: Several[Annotated[float, Field(ge=0.2, le=3600)]] = ()
    order: Literal["random", "name"] = "random"
    split: str | None = None
    recordings: Literal["prefer-different", "different", "any"] = "prefer-different"
    enrolment: Location | None = None
    trials: Location | None = None
    same_gender: bool = False
    development: Annotated[Share, Field(lt=1)] = 0.0
    folds: Annotated[Count, Field(le=100)] = 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.enrol == "each" and self.test:
            raise ValueError('with enrol = "each" every utterance is a test; remove test')
        listed = self.trials or self.enrolment
        if listed and (self.speakers or self.test or self.folds > 1 or isinstance(self.enrol, int)):
            raise ValueError("a list fixes the split; remove speakers, enrol, test and folds")
        if self.enrolment and self.enrol:
            raise ValueError("give either enrol or enrolment")
        if self.speakers and self.folds > 1:
            raise ValueError("folds evaluate every speaker once; remove speakers")
        return self


class Noise(Section):
    path: Location | None = None
    types: dict[str, Several[Location]] = Field(default_factory=dict)
    test: Several[str] = ()
    snr: Several[Snr] = ()
    channels: Several[str] | None = Field(default=None, min_length=1)
    train: Several[str] = ()
    train_snr: Several[Snr] = ()
    train_copies: Count | None = None
    measure: Literal["active", "p56", "rms"] = "active"
    applies_to: Literal["test", "both"] = "test"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.test) != bool(self.snr):
            raise ValueError('give both test and snr, as in test = ["white"] and snr = [0, 10]')
        if bool(self.train) != bool(self.train_snr):
            raise ValueError("give both train and train_snr, or neither")
        if (self.train_copies or 0) > (most := len(self.train) * len(self.train_snr)):
            raise ValueError(
                f"train_copies is at most {most}, the training noises times their SNRs"
            )
        return self


class Metrics(Section):
    p_target: Annotated[float, Field(gt=0, lt=1)] = 0.01
    c_miss: Annotated[float, Field(gt=0)] = 10.0
    c_fa: Annotated[float, Field(gt=0)] = 1.0
    false_alarm: Several[Annotated[float, Field(gt=0, lt=1)]] = ()
    extra: list[str | dict[str, Any]] = Field(default_factory=list)
    signal: list[str | dict[str, Any]] = Field(default_factory=list)

    @property
    def costs(self) -> dict[str, float]:
        return self.model_dump(include={"p_target", "c_miss", "c_fa"})


class Experiment(Section):
    task: Task
    systems: Several[str] = Field(min_length=1)
    sample_rate: Annotated[int, Field(ge=8_000, le=48_000)] | None = None
    seed: Several[Whole] = Field((0,), min_length=1)
    preset: Literal["paper"] | None = None
    grid: Literal["full", "separate"] = "full"
    extensions: Several[str] = ()
    corpus: Corpus
    protocol: Protocol = Field(default_factory=Protocol)
    noise: Noise = Field(default_factory=Noise)
    channel: Channel = Field(default_factory=Channel)
    metrics: Metrics = Field(default_factory=Metrics)
    params: dict[str, Any] = Field(default_factory=dict)
    system: dict[str, dict[str, Any]] = Field(default_factory=dict)
    max_speakers: Annotated[Count, Field(ge=2)] | None = None
    # Not keys of the file: where it is, and which of the optional axes its cube has.
    file: str = Field("", exclude=True)
    folder: Path = Field(Path(), exclude=True)
    axes: tuple[Literal["channel", "duration", "seed"], ...] = Field((), exclude=True)

    @field_serializer("params", "system", when_used="json")
    def _published(self, table: dict[str, Any]) -> Any:
        return without_secrets(table, self.folder)

    @field_serializer("channel", mode="wrap", when_used="json")
    def _published_channel(self, channel: Channel, write: SerializerFunctionWrapHandler) -> Any:
        return without_secrets(write(channel), self.folder)

    @model_validator(mode="after")
    def _fits_task(self) -> Self:
        protocol = self.protocol
        if self.task == "identification" and (protocol.enrol == "each" or protocol.folds > 1):
            raise ValueError('protocol.folds and enrol = "each" need task = "verification"')
        return self
