"""Gaussian mixtures and their statistics in the store."""

from math import prod

from daskspk.graph.cost import FLOPS, Cost
from daskspk.graph.node import Values
from daskspk.models.gmm import Gmm
from daskspk.store import Artefact, Variable
from daskspk.systems.audio import SPEECH

WEIGHTS = Variable("weights", "component", "float32", "mixture weights")
MEANS = Variable("means", "component feature", "float32", "mixture means")
VARIANCES = Variable("variances", "component feature", "float32", "mixture variances")
ZEROTH_ORDER = Variable("zeroth_order", "utterance component", "float32", "occupancies")
FIRST_ORDER = Variable("first_order", "utterance component feature", "float32", "whitened sums")


def load_gmm(artefact: Artefact) -> Gmm:
    return Gmm(artefact[WEIGHTS], artefact[MEANS], artefact[VARIANCES])


def gmm_values(model: Gmm) -> Values:
    return {WEIGHTS: model.weights, MEANS: model.means, VARIANCES: model.variances}


def statistics_cost(utterances: int, ubm: Cost) -> Cost:
    shape = (utterances, *ubm[MEANS])
    return Cost({ZEROTH_ORDER: shape[:2], FIRST_ORDER: shape}, 4 * prod(shape))


def densities_cost(frames: int, components: int, width: int) -> Cost:
    """Of one pass of a diagonal mixture over some frames."""
    seconds = SPEECH * frames * components * (8 * width + 150) / FLOPS
    return Cost({}, 100 * components * width, seconds)
