"""The state of independent classes. They have one team, numbered 0; see `_kernels.packs`."""

from typing import Any, NamedTuple

import numpy as np

from ..._planning.plan import Plan
from ..._runtime.keys import Key, Kind


class Offsets(NamedTuple):
    """δ_ic, for a pack's classes and those of a slab's rows that have any."""

    rows: np.ndarray
    values: np.ndarray  # float32 (those rows × PACK,)

    def scaled(self, factor: float) -> "Offsets":
        """A copy with every offset times the factor."""
        return self._replace(values=self.values * np.float32(factor))


OFFSETS = Kind("duals", Offsets, ("team", "slab", "pack"))
USUAL = Kind("state", np.ndarray, ("team", "slab"), travels=True)  # β_i. Absent if zero
BASELINE = Kind("baseline", float)  # a lower bound on its objective
BASELINE_DUALS = Kind("baseline", np.ndarray, ("team", "slab"))
USUAL_SUM = Kind("mass", float, ("team", "slab"))  # Σ β_i


def of_every_slab(plan: Plan, *kinds: Kind[Any]) -> list[Key[Any]]:
    """The keys of these kinds."""
    return [kind(0, number) for kind in kinds for number in range(plan.teams[0].n_slabs)]
