"""The sparse coding system of He, Chen and Han."""

from daskspk.errors import DaskspkError
from daskspk.settings import Params
from daskspk.stages import dictionaries
from daskspk.stages.batching import spread
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.node import Node, total
from daskspk.systems.acoustics import sample_of
from daskspk.systems.back_end import BackEnd
from daskspk.systems.material import Material

# Each task sweeps its own frames, so it needs enough of them for every atom.
FRAMES_PER_TASK = 60_000
FRAMES_TO_START = 40  # for each atom
MOST_ATOMS = 1_000_000


def sparse(params: Params, material: Material) -> BackEnd:
    joint, size = material.experiment.task == "identification", params.dictionary.speaker_atoms
    if joint and len(material.protocol.trials.models) * size > MOST_ATOMS:
        raise DaskspkError(
            f"the joint dictionary would have over {MOST_ATOMS:,} atoms; "
            "lower protocol.speakers or dictionary.speaker_atoms"
        )
    view = dictionaries.View(FrontEnd.of(params), params.patch, params.vad)
    shared = {"view": view, "background": _background(view, params, material)}
    noise = params.noise_dictionary if params.noise_dictionary.atoms else None
    score = dictionaries.score_sparse if joint else dictionaries.verify_sparse
    width = (params.patch.bands or params.spectrum.fft // 2 + 1) * params.patch.context
    return BackEnd(
        enrol=lambda group: dictionaries.speaker_dictionary(
            **material.heard(group.batch, params), params=params.dictionary, **shared
        ),
        score=lambda batch, models, pairs: score(
            **material.heard(batch, params),
            models=models,
            pairs=pairs,
            penalty=params.lasso.penalty,
            noise=noise,
            **shared,
        ),
        model_bytes=0 if joint else 4 * size * width,
        alone=True,
    )


def _background(view: dictionaries.View, params: Params, material: Material) -> Node:
    own, seed = params.background_dictionary, material.seed
    n_nonzero, parts = (
        params.dictionary.n_nonzero,
        material.training("dictionary", noisy=params.multi_condition),
    )
    frames = sum(material.seconds(part.utterances) for part in parts) / params.spectrum.hop
    share = min(1.0, own.frames / frames)
    patches = [
        dictionaries.sample_patches(
            **material.heard(part.batch, params), view=view, share=share, seed=seed
        )
        for part in parts
    ]
    blocks = spread(patches, round(share * frames / FRAMES_PER_TASK))
    sample = sample_of(blocks, parts, FRAMES_TO_START * own.size, seed)
    atoms = dictionaries.start_dictionary(sample=sample, size=own.size, seed=seed)
    for _ in range(own.iterations):
        sums = [
            dictionaries.accumulate_dictionary(patches=b, dictionary=atoms, n_nonzero=n_nonzero)
            for b in blocks
        ]
        atoms = dictionaries.estimate_dictionary(sums=total(sums), dictionary=atoms)
    return dictionaries.level_dictionary(sample=sample, dictionary=atoms, n_nonzero=n_nonzero)
