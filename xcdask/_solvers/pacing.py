"""When to search, when only to sweep, and when to pay for a certificate.

It all follows from counted quantities, never from the clock, so a fit can be repeated exactly.
"""

from dataclasses import dataclass

from .tuning import TUNING

_UNKNOWN = 1e30  # not infinity, which JSON cannot hold


@dataclass
class Pacing:
    """The memory of the outer loop."""

    passes: int = 0
    scans: int = 0  # searches, under the name that checkpoints have
    sweeps: int = 0  # since the last search or certificate
    residual: float = _UNKNOWN  # of the last pass, relative to the objective
    fresh_residual: float = _UNKNOWN  # of the first pass with the latest rivals
    unseen: float = _UNKNOWN  # the residual that the next search is likely to turn up
    gap_a_residual: float = 0.4  # as the last certificate found it
    certified_at: int = 0
    reviewed_at: int = 0  # by a certificate, or an unbiased estimate

    @property
    def estimate(self) -> float:
        """A guess at the gap. It decides when to certify, never when to stop."""
        return self.gap_a_residual * (self.residual + self.unseen)

    @property
    def just_reviewed(self) -> bool:
        """Whether the gap has been looked at since the last pass."""
        return 0 < self.passes == max(self.reviewed_at, self.certified_at)

    @property
    def certificate_overdue(self) -> bool:
        """Now and then one is made anyway, in case the estimates are far out."""
        return self.passes - self.certified_at >= max(TUNING.longest_wait, self.certified_at // 2)

    def search_due(self, tol: float) -> bool:
        """Whether the next pass should look for new rivals."""
        if self.passes == 0:
            return True
        settled = self.residual <= TUNING.settled * self.fresh_residual
        most = min(self.scans, TUNING.most_sweeps)
        after_a_sweep = self.gap_a_residual * (TUNING.decay * self.residual + self.unseen)
        if after_a_sweep <= TUNING.sure * tol and self.sweeps <= most:
            return False  # as a certificate will then be due
        return settled or self.sweeps >= most

    def certificate_due(self, tol: float) -> bool:
        """Whether it is likely to pass."""
        likely = self.estimate <= tol * (1 if self.search_due(tol) else TUNING.sure)
        wait = max(2 * bool(self.reviewed_at), self.certified_at // 16)
        return likely and self.passes - self.reviewed_at >= wait

    def played(self, searched: bool, residual: float, objective: float) -> None:
        """Take note of a pass."""
        left = TUNING.decay * self.residual if self.passes else 0
        known = self.just_reviewed and self.residual < _UNKNOWN
        missed = TUNING.next_gap * (self.residual + self.unseen) * known
        self.residual = residual / objective if objective > 0 else _UNKNOWN if residual else 0.0
        if searched:
            self.fresh_residual = self.residual
            self.unseen = max(TUNING.next_find * (self.residual - left), missed)
        self.passes += 1
        self.scans += searched
        self.sweeps = 0 if searched else self.sweeps + 1

    def certified(self, gap: float) -> None:
        """Take note of a certificate."""
        self.certified_at = self.passes
        self.reviewed(gap)

    def reviewed(self, gap: float) -> None:
        """Take note of the gap, or of an unbiased estimate."""
        self.reviewed_at, self.sweeps = self.passes, 0
        if 0 < self.residual < _UNKNOWN:
            self.gap_a_residual = min(gap / (self.residual + self.unseen), 8 * self.gap_a_residual)
