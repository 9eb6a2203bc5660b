"""What `plan` returns."""

from daskspk.engine.estimates import Estimate
from daskspk.report.tables import Table
from daskspk.report.text import as_text, duration, size


class RunEstimate(Estimate):
    """What a run will cost. It prints as a table.

    Attributes:
        stages: By name, each stage's `tasks`, how many are `cached`, and the `cpu_seconds`,
            `storage_bytes` and `memory_bytes` of the rest.
        cpu_seconds: The work that is left, on one core like this machine's.
        storage_bytes: How much the store will grow.
        memory_bytes: What each worker needs.
    """

    def __repr__(self) -> str:
        header = ["stage", "tasks", "cached", "CPU left", "storage", "largest task"]
        rows = [
            [
                name,
                f"{s.tasks:,}",
                f"{s.cached:,}",
                duration(s.cpu_seconds),
                *map(size, (s.storage_bytes, s.memory_bytes)),
            ]
            for name, s in self.stages.items()
        ]
        return (
            f"{as_text(Table.plain('Plan', header, rows))}\n\n"
            f"About {duration(self.cpu_seconds)} of one core like this machine's, "
            f"{size(self.storage_bytes)} more in the store, and "
            f"{size(self.memory_bytes)} of memory for each worker."
        )
