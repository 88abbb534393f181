"""Which worker each job should run on.

Left to itself, Dask keeps tasks near their inputs, and so a worker that joins late would get no
blocks. These are preferences only: Dask moves a task whose worker is lost, or far behind.
"""

from collections import Counter
from collections.abc import Hashable, Sequence


class Placement:
    """Spreads each layer over the workers' threads, and keeps an owner where it was if it can."""

    def __init__(self) -> None:
        self._homes: dict[Hashable, str] = {}

    def spread(self, owners: Sequence[Hashable | None], threads: dict[str, int]) -> list[str]:
        """A worker for each job of a layer. A job whose owner is None may go anywhere."""
        share = len(owners) / sum(threads.values())  # of jobs, for each thread
        load: Counter[str] = Counter()
        homes = {}
        for job, owner in enumerate(owners):
            if (home := self._homes.get(owner, "")) in threads and load[home] < share * threads[
                home
            ]:
                homes[job] = home
                load[home] += 1
        # The rest take the free threads, in turns, so that each worker gets some of a small layer.
        turns = sorted(
            ((n + 0.5) / count, worker)
            for worker, count in threads.items()
            for n in range(load[worker], int(share * count) + 1)
        )
        rest = (job for job in range(len(owners)) if job not in homes)
        homes |= {job: worker for job, (_, worker) in zip(list(rest), turns, strict=False)}
        self._homes |= {owner: homes[job] for job, owner in enumerate(owners) if owner is not None}
        return [homes[job] for job in range(len(owners))]
