"""How a plan looks in a notebook."""

from .._planning.plan import Plan
from . import html


class ShownPlan(Plan):
    """How a fit is cut up. Print it to see the blocks, slabs, tasks, memory and disk."""

    @classmethod
    def of(cls, plan: Plan) -> "ShownPlan":
        """The same plan."""
        return cls(**vars(plan))

    def _repr_html_(self) -> str:
        return html.table("Plan", self.summary())
