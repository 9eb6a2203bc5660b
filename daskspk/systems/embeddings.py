"""A user's embedder, scored by the cosine or by PLDA."""

from daskspk.settings import Params
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.plugins import embeddings
from daskspk.systems.back_end import BackEnd
from daskspk.systems.ivectors import vector_back_end
from daskspk.systems.material import Material


def embedding(params: Params, material: Material) -> BackEnd:
    assert params.embedder
    shared = {"front": FrontEnd.of(params), "code": material.code(params.embedder)}
    return vector_back_end(
        lambda batch: embeddings(**material.heard(batch, params), **shared), params, material
    )
