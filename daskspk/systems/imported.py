"""Another toolkit's scores, as a system."""

from daskspk.errors import DaskspkError
from daskspk.graph.cost import unknown
from daskspk.graph.node import Values, stage
from daskspk.settings.section import Location
from daskspk.store import DamagedError
from daskspk.systems.base import BackEnd
from daskspk.systems.dataset import Dataset, Scorer


class Imported(BackEnd):
    name = "imported"
    implied_by = "scores"

    scores: Location

    def scorer(self, data: Dataset) -> Scorer:
        raise DaskspkError(f"{self.scores} has imported scores, and so none for development trials")


@stage("score", cost=unknown)
def given_scores(digest: str) -> Values:
    """They are put in the store before a run starts, so this runs only if they are lost."""
    raise DamagedError(f"the imported scores {digest} are not in the store")
