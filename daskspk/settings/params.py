"""The parameters of a system. The built-in systems change some of these defaults."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator

from daskspk.settings import enhancers
from daskspk.settings.plugins import Plugin, named
from daskspk.settings.section import (
    Count,
    Location,
    Positive,
    Section,
    Several,
    Share,
    Whole,
    dotted,
)

Iterations = Annotated[Whole, Field(le=200)]
InPapers = Literal["gmm-ubm", "gmm-svm", "ivector", "sparse"]
Atoms = Annotated[Count, Field(le=8192)]


class Spectrum(Section):
    window: Annotated[float, Field(ge=0.005, le=0.1)] = 0.025
    hop: Annotated[float, Field(ge=0.002, le=0.05)] = 0.01
    fft: Annotated[int, Field(ge=16, le=8192, multiple_of=2)] = 512
    preemphasis: Annotated[Share, Field(lt=1)] = 0.0


class Vad(Section):
    depth: Positive = 30.0
    rise: Share = 0.2


class Mfcc(Section):
    cepstra: Count = 24
    bands: Annotated[Count, Field(le=256)] = 40
    low: Annotated[float, Field(ge=0, le=1000)] = 60.0
    high: Annotated[float, Field(gt=1000)] | None = None
    floor: Annotated[Positive, Field(le=200)] = 15.0
    deltas: Annotated[Whole, Field(le=2)] = 1
    normalise: Literal["none", "cmn", "cmvn", "warp"] = "cmvn"

    @property
    def width(self) -> int:
        return self.cepstra * (1 + self.deltas)


class Ubm(Section):
    components: Annotated[Count, Field(le=8192)] | None = None
    iterations: Iterations = 6

    @property
    def size(self) -> int:
        return _set(self.components)


class Vts(Section):
    bands: Annotated[Count, Field(ge=8, le=64)] = 32
    floor: Annotated[Positive, Field(le=60)] = 15.0
    temperature: Annotated[float, Field(ge=1)] = 3.0
    most_frames: Positive = 10.0


class Map(Section):
    relevance: Positive = 8.0
    top: Annotated[Count, Field(le=128)] = 10  # with five, scores err by a tenth of their spread


class Svm(Section):
    relevance: Positive = 8.0
    cost: Positive = 10.0
    impostors: Annotated[Count, Field(ge=2, le=20_000)] = 2000


class Ivector(Section):
    rank: Annotated[Count, Field(le=1000)] | None = None
    iterations: Iterations = 6

    @property
    def size(self) -> int:
        return _set(self.rank)


class Lda(Section):
    dimensions: Whole | None = None
    smoothing: Share = 0.1


class Plda(Section):
    iterations: Iterations = 10
    smoothing: Share = 0.3


class PatchShape(Section):
    bands: Annotated[Whole, Field(le=256)] = 64
    exponent: Annotated[float, Field(ge=0.1, le=2)] = 0.3
    context: Annotated[Count, Field(le=15)] = 3


class BackgroundDictionary(Section):
    atoms: Atoms | None = None
    iterations: Iterations = 8
    frames: Annotated[Count, Field(ge=1000)] = 150_000

    @property
    def size(self) -> int:
        return _set(self.atoms)


class Dictionary(Section):
    speaker_atoms: Atoms = 128
    n_nonzero: Annotated[Count, Field(le=64)] = 2
    iterations: Iterations = 3
    prune: Literal["usage", "coherence", "printed"] = "usage"
    refits: Iterations = 5


class Lasso(Section):
    penalty: Annotated[float, Field(ge=1e-4, lt=1)] = 0.1


class NoiseDictionary(Section):
    atoms: Annotated[Whole, Field(le=1024)] = 4
    quiet: Annotated[Share, Field(gt=0)] = 0.2
    start: Literal["quiet", "empty"] = "quiet"
    rounds: Iterations = 1
    threshold: Annotated[float, Field(ge=0)] = 0.0
    mix: bool = True


class Exemplar(Section):
    size: Atoms = 128
    bands: Annotated[Count, Field(ge=8, le=128)] = 48
    exponent: Annotated[float, Field(ge=0.02, le=1)] = 0.1
    cohort: Annotated[Count, Field(ge=3, le=1000)] = 60


class Norm(Section):
    kind: Literal["none", "z", "t", "at", "s", "as"] = "none"
    cohort: Annotated[Count, Field(ge=3, le=5000)] = 200
    top: Annotated[Count, Field(ge=2)] = 40


class Fusion(Section):
    side_information: bool = True
    ridge: Positive = 10.0
    copies: Annotated[Whole, Field(le=20)] = 4


_HEARING = ("enhancer", "multi_condition", "sample_rate", "spectrum", "norm")
_CEPSTRAL = (*_HEARING, "compensation", "vad", "mfcc", "ubm")
_VECTORS = ("lda", "scoring", "plda")
_DICTIONARIES = ("patch", "background_dictionary", "dictionary", "lasso", "noise_dictionary")
SECTIONS = {
    "gmm-ubm": (*_CEPSTRAL, "map"),
    "gmm-svm": (*_CEPSTRAL, "svm"),
    "ivector": (*_CEPSTRAL, "ivector", *_VECTORS),
    "sparse": (*_HEARING, "vad", *_DICTIONARIES),
    "exemplar": (*_HEARING, "exemplar"),
    "pitch": _HEARING,
    "embedding": (*_HEARING, "embedder", *_VECTORS),
    "fusion": ("members", "fusion"),
    "imported": ("scores",),
}
ENHANCERS = ("none", "rpca", "ss", "wiener", "mmse", "nmf", "lrr", "pwf", "nne")


class Params(Section):
    back_end: Literal[InPapers, "exemplar", "pitch", "embedding", "fusion", "imported"] = "gmm-ubm"
    enhancer: Annotated[str | Plugin, PlainValidator(named("enhancer", ENHANCERS))] = "none"
    embedder: Annotated[Plugin | None, PlainValidator(named("embedder"))] = None
    members: Several[str] = ()
    scores: Location | None = None
    scoring: Literal["plda", "cosine"] = "plda"
    compensation: Literal["none", "vts"] = "none"
    multi_condition: bool = False
    sample_rate: Annotated[int, Field(ge=8_000, le=48_000)] | None = None

    spectrum: Spectrum = Spectrum()
    vad: Vad = Vad()
    mfcc: Mfcc = Mfcc()
    ubm: Ubm = Ubm()
    vts: Vts = Vts()
    map: Map = Map()
    svm: Svm = Svm()
    ivector: Ivector = Ivector()
    lda: Lda = Lda()
    plda: Plda = Plda()
    patch: PatchShape = PatchShape()
    background_dictionary: BackgroundDictionary = BackgroundDictionary()
    dictionary: Dictionary = Dictionary()
    lasso: Lasso = Lasso()
    noise_dictionary: NoiseDictionary = NoiseDictionary()
    exemplar: Exemplar = Exemplar()
    norm: Norm = Norm()
    fusion: Fusion = Fusion()

    rpca: enhancers.Rpca = enhancers.Rpca()
    ss: enhancers.Subtraction = enhancers.Subtraction()
    wiener: enhancers.Wiener = enhancers.Wiener()
    mmse: enhancers.Mmse = enhancers.Mmse()
    nmf: enhancers.Nmf = enhancers.Nmf()
    lrr: enhancers.Lrr = enhancers.Lrr()
    pwf: enhancers.Pwf = enhancers.Pwf()
    nne: enhancers.Nne = enhancers.Nne()

    @property
    def compensated(self) -> bool:
        return self.compensation == "vts" and "compensation" in SECTIONS[self.back_end]

    @property
    def width(self) -> int:
        """Of the features that the UBM models."""
        return 2 * self.vts.bands if self.compensated else self.mfcc.width

    def plugins(self) -> list[Plugin]:
        """The user's functions that this system calls."""
        used = (
            getattr(self, key) for key in ("enhancer", "embedder") if key in SECTIONS[self.back_end]
        )
        return [each for each in used if isinstance(each, Plugin)]

    def conflicts(self) -> list[str]:
        """What is wrong between keys that are each valid."""
        found = {
            "mfcc.cepstra cannot exceed mfcc.bands": self.mfcc.cepstra > self.mfcc.bands,
            "spectrum.hop cannot exceed spectrum.window": self.spectrum.hop > self.spectrum.window,
            "it needs an embedder": self.back_end == "embedding" and not self.embedder,
            "it needs members": self.back_end == "fusion" and not self.members,
            "it needs scores": self.back_end == "imported" and not self.scores,
        }
        return [message for message, applies in found.items() if applies]

    def in_use(self) -> dict[str, Any]:
        """The settings of the stages that this system has, by dotted key."""
        sections = {"back_end", *SECTIONS[self.back_end]}
        if "enhancer" in sections and isinstance(self.enhancer, str):
            sections.add(self.enhancer)
        if self.scoring == "cosine":
            sections.discard("plda")
        if self.compensated:
            sections = sections - {"mfcc", "vad"} | {"vts"}
        values = {name: value for name, value in self if name in sections}
        used = dotted(
            {
                k: v.model_dump(mode="json") if isinstance(v, Section) else v
                for k, v in values.items()
            }
        )
        if self.compensated:
            used.pop("map.top", None)
        return used

    def changed(self, values: Mapping[str, Any]) -> Self:
        """With other values for keys of sections."""
        changed = self
        for key, value in values.items():
            name, _, inner = key.partition(".")
            section = getattr(changed, name).model_copy(update={inner: value})
            changed = changed.model_copy(update={name: section})
        return changed

    def filled(self, values: Mapping[str, Any]) -> Self:
        """Set those of the values that are unset."""
        return self.changed({k: v for k, v in values.items() if attrgetter(k)(self) is None})


def _set(size: int | None) -> int:
    if size is None:
        raise RuntimeError("sizes are set from the data before a system is built")
    return size
