"""Gaussian mixtures and their statistics in the store."""

from daskspk.graph.node import Values
from daskspk.models.gmm import Gmm
from daskspk.store import Artefact, Variable

WEIGHTS = Variable("weights", "component", "float32", "mixture weights")
MEANS = Variable("means", "component feature", "float32", "mixture means")
VARIANCES = Variable("variances", "component feature", "float32", "mixture variances")
ZEROTH_ORDER = Variable("zeroth_order", "utterance component", "float32", "occupancies")
FIRST_ORDER = Variable("first_order", "utterance component feature", "float32", "whitened sums")


def load_gmm(artefact: Artefact) -> Gmm:
    return Gmm(artefact[WEIGHTS], artefact[MEANS], artefact[VARIANCES])


def gmm_values(model: Gmm) -> Values:
    return {WEIGHTS: model.weights, MEANS: model.means, VARIANCES: model.variances}
