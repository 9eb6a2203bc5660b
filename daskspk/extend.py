"""All that a module of your own components needs. The docs' page "Extending" has examples."""

from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.corpus.protocol import Pairs
from daskspk.enhance.base import Enhancer, SpectralEnhancer
from daskspk.features.spectra import Analysis
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage, total
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.signal import SignalMetric
from daskspk.settings.section import Section
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset
from daskspk.systems.trained import Enrolment, Trained, score_blocks, sum_by_owner

__all__ = [
    "SCORES",
    "Analysis",
    "Artefact",
    "Audio",
    "Cost",
    "Dataset",
    "Degradation",
    "Enhancer",
    "Enrolment",
    "Metric",
    "Node",
    "Pairs",
    "Recogniser",
    "ScoredTrials",
    "Section",
    "Signal",
    "SignalMetric",
    "SpectralEnhancer",
    "Trained",
    "Values",
    "Variable",
    "arrays_of",
    "score_blocks",
    "stage",
    "sum_by_owner",
    "total",
]
