"""Model sizes that were left unset follow the amount of training speech, up to the papers'."""

from dataclasses import replace
from math import floor, log2

from daskspk.errors import DaskspkError
from daskspk.plugins.calling import MOST_DIMENSIONS
from daskspk.settings import Params
from daskspk.systems.catalogue import System
from daskspk.systems.material import Material

LDA_DIMENSIONS = 200
MOST_LOADINGS = 2**30  # entries of the total variability's largest array


def sized(system: System, material: Material) -> System:
    """The same system, with every size and rate that it or a member needs set."""
    members = tuple(sized(member, material) for member in system.members)
    return replace(system, params=_sized(system.params, material), members=members)


def _sized(params: Params, material: Material) -> Params:
    if params.back_end in ("fusion", "imported"):
        return params
    rate = material.rate.embedded if params.back_end == "embedding" else material.rate.trained
    noisy = params.multi_condition and bool(material.experiment.noise.train)
    update = {"sample_rate": params.sample_rate or rate, "multi_condition": noisy}
    params = params.model_copy(update=update)
    if params.back_end in ("exemplar", "pitch"):
        return params
    if params.back_end == "embedding":
        if params.scoring == "cosine":
            return params.filled({"lda.dimensions": 0})
        return _with_lda(params, material, MOST_DIMENSIONS)
    sizes: dict[str, int] = {}
    if params.back_end == "sparse":
        seconds = material.seconds(material.background("dictionary"))
        return params.filled({"background_dictionary.atoms": _power_of_two(seconds / 8, 128, 512)})
    seconds = material.seconds(material.background("ubm"))
    if params.compensated:  # each full covariance takes more data, and more time in every test
        params = params.filled({"ubm.components": _power_of_two(seconds / 16, 8, 64)})
    if params.back_end != "ivector":
        return params.filled({"ubm.components": _power_of_two(seconds / 8, 8, 1024)})
    sizes["ubm.components"] = _power_of_two(seconds / 32, 8, 512)
    sizes["ivector.rank"] = min(max(len(material.background("ivector")) // 80 * 10, 20), 400)
    params = params.filled(sizes)
    if params.ubm.size * params.ivector.size**2 // 2 > MOST_LOADINGS:
        raise DaskspkError("each task would need over 8 GB; lower ubm.components or ivector.rank")
    return _with_lda(params, material, params.ivector.size)


def _with_lda(params: Params, material: Material, most: int) -> Params:
    dimensions = params.lda.dimensions
    if dimensions is None:
        # Fewer speakers cannot say which directions to drop.
        speakers = len({u.speaker for u in material.background("plda")})
        dimensions = LDA_DIMENSIONS if speakers > LDA_DIMENSIONS else most
    return params.changed({"lda.dimensions": min(dimensions, most)})


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(min(max(2 ** floor(log2(value)), least), most))
