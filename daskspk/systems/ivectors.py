"""The total variability system of Wang, Zhang and Tang, and scoring for any embedding."""

from collections.abc import Callable, Sequence
from math import ceil

from daskspk.corpus.protocol import numbered
from daskspk.errors import DaskspkError
from daskspk.settings import Params
from daskspk.stages import ivectors, vectors
from daskspk.stages.batching import shared_out, spread
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node, total
from daskspk.systems.acoustics import Acoustics
from daskspk.systems.back_end import BackEnd, tasks_worth
from daskspk.systems.material import Material

FLOPS = 6e10
BYTES_PER_SECOND = 1e8  # of partial sums, from one task to another
LARGEST_SUM = 2**25
BATCHES_PER_SUM = 64


def ivector(params: Params, material: Material) -> BackEnd:
    acoustics = Acoustics.train(params, material)
    model = _total_variability(acoustics, material)
    return vector_back_end(
        lambda batch: ivectors.ivectors(statistics=acoustics.statistics(batch), model=model),
        params,
        material,
    )


def vector_back_end(embed: Callable[[Batch], Node], params: Params, material: Material) -> BackEnd:
    """LDA, then PLDA or the cosine, on one vector for each utterance."""
    lda = plda = None
    if params.lda.dimensions or params.scoring == "plda":
        parts = material.training("plda", noisy=params.multi_condition)
        speakers = numbered(*(part.utterances for part in parts))
        n_speakers = 1 + max(int(numbers.max()) for numbers in speakers)
        if not 1 < n_speakers < len(material.background("plda")):
            raise DaskspkError(
                "LDA and PLDA need two or more background speakers, some with several utterances; "
                'add to corpus.background, or set scoring = "cosine" and lda.dimensions = 0'
            )
        embedded, count = [embed(part.batch) for part in parts], ceil(len(parts) / BATCHES_PER_SUM)
        blocks = list(zip(spread(embedded, count), spread(speakers, count), strict=True))

        def sums(lda: Node | None) -> Node:
            shared = {"n_speakers": n_speakers, "lda": lda}
            return total(
                [vectors.accumulate_speakers(vectors=v, speakers=s, **shared) for v, s in blocks]
            )

        if params.lda.dimensions:
            lda = vectors.estimate_lda(sums=sums(None), **params.lda.model_dump())
        if params.scoring == "plda":
            plda = vectors.estimate_plda(sums=sums(lda), **params.plda.model_dump())
    return BackEnd(
        enrol=lambda group: vectors.enrol_vectors(
            vectors=embed(group.batch), owners=group.owners, lda=lda, plda=plda
        ),
        score=lambda batch, models, pairs: vectors.score_vectors(
            vectors=embed(batch), models=models, pairs=pairs, lda=lda, plda=plda
        ),
        model_bytes=4096,
    )


def _total_variability(acoustics: Acoustics, material: Material) -> list[Node]:
    """The matrix, in blocks of components, whose M-steps are tasks of their own."""
    params = acoustics.params
    components, width, rank = shape = params.ubm.size, params.width, params.ivector.size
    parts = material.training("ivector", noisy=params.multi_condition)
    statistics = [acoustics.statistics(part.batch) for part in parts]
    sum_bytes = 4 * components * rank * (rank // 2 + width)
    lengths = [len(part.utterances) for part in parts]
    cost = sum(lengths) * ((sum_bytes + 2 * rank**3) / FLOPS + 5e-5)
    tasks = tasks_worth(cost, 0.3 + sum_bytes / BYTES_PER_SECOND, longest=20)
    blocks = [
        {"statistics": [statistics[i] for i, *_ in own], "rows": [rows for _, *rows in own]}
        for own in shared_out(lengths, tasks)
    ]
    shares = spread(range(components), ceil(sum_bytes / LARGEST_SUM))

    def share_of(sums: Node, share: Sequence[int]) -> Node:
        cut = {"start": share[0], "stop": share[-1] + 1}
        return ivectors.take_components(sums=sums, **cut) if len(shares) > 1 else sums

    model = [ivectors.start_variability(shape=shape, seed=material.seed)]
    for _ in range(params.ivector.iterations):
        sums = [ivectors.accumulate_variability(**block, model=model) for block in blocks]
        model = [  # added in pairs, so that few wait in memory
            ivectors.estimate_variability(sums=total([share_of(s, share) for s in sums], fan_in=2))
            for share in shares
        ]
    return model
