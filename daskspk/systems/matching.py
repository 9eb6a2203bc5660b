"""Two systems that train no background model: examples of spectra, and pitch."""

from daskspk.settings import Params
from daskspk.stages import exemplars, pitch
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node
from daskspk.systems.back_end import BackEnd, impostors
from daskspk.systems.material import CLEAN, Material


def exemplar(params: Params, material: Material) -> BackEnd:
    own = params.exemplar
    shared = {"front": FrontEnd.of(params), "params": own}
    back_end = BackEnd(
        enrol=lambda group: exemplars.enrol_exemplars(
            **material.heard(group.batch, params), owners=group.owners, **shared
        ),
        score=lambda batch, models, pairs: exemplars.score_exemplars(
            **material.heard(batch, params), models=models, cohort=cohort, pairs=pairs, **shared
        ),
        model_bytes=4 * own.size * own.bands,
    )
    cohort: list[Node] = back_end.models(material, impostors(material, own.cohort), CLEAN)
    return back_end


def pitch_overlap(params: Params, material: Material) -> BackEnd:
    def histograms(batch: Batch) -> Node:
        return pitch.pitch_histograms(**material.heard(batch, params), front=FrontEnd.of(params))

    return BackEnd(
        enrol=lambda group: pitch.enrol_pitch(vectors=histograms(group.batch), owners=group.owners),
        score=lambda batch, models, pairs: pitch.score_pitch(
            vectors=histograms(batch), models=models, pairs=pairs
        ),
        model_bytes=512,
    )
