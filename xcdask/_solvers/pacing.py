"""When to scan, when only to sweep, and when to pay for a certificate.

It all follows from counted quantities, never from the clock, so a fit can be repeated exactly.
"""

from dataclasses import dataclass

_UNKNOWN = 1e30  # not infinity, which JSON cannot hold
_SETTLED = 0.35  # scan again once sweeps have cut the residual to this share
_MOST_SWEEPS = 16
_SWEEP_BLOCKS = 40  # at about this many blocks, moving them makes a sweep as dear as a scan
_AIM = 0.8  # of `tol`: a few more sweeps cost less than a certificate that just fails


@dataclass
class Pacing:
    """The memory of the outer loop."""

    passes: int = 0
    scans: int = 0
    sweeps: int = 0  # since the last scan or certificate
    residual: float = _UNKNOWN  # of the last pass, relative to the objective
    fresh_residual: float = _UNKNOWN  # of the first pass with the latest rivals
    unseen: float = _UNKNOWN  # the residual that the next scan is likely to turn up
    gap_a_residual: float = 0.45  # as the last certificate found it
    certified_at: int = 0

    @property
    def estimate(self) -> float:
        """A guess at the gap. It decides when to certify, never when to stop."""
        return self.gap_a_residual * (self.residual + self.unseen)

    def scan_due(self, n_blocks: int) -> bool:
        """Whether the next pass should look for new rivals."""
        if self.passes == 0 or self.passes == self.certified_at:
            return self.passes == 0
        settled = self.residual <= _SETTLED * self.fresh_residual
        return settled or self.sweeps >= min(
            self.scans + 1, _MOST_SWEEPS, _SWEEP_BLOCKS // n_blocks or 1
        )

    def certificate_due(self, tol: float) -> bool:
        """When it is likely to pass; and now and then anyway, in case the estimate is far out."""
        waited = self.passes - self.certified_at
        likely = self.estimate <= _AIM * tol and waited >= max(2, self.certified_at // 16)
        return self.scans >= 3 and (likely or waited >= max(40, self.certified_at // 2))

    def played(self, scanned: bool, residual: float, objective: float) -> None:
        """Take note of a pass."""
        before = self.residual
        self.residual = residual / objective if objective > 0 else _UNKNOWN if residual else 0.0
        if scanned or self.passes == self.certified_at:
            self.fresh_residual = self.residual
            self.unseen = max(self.residual - 0.7 * before, 0) / 3
        self.passes += 1
        self.scans += scanned
        self.sweeps = 0 if scanned else self.sweeps + 1

    def certified(self, gap: float) -> None:
        """Take note of a certificate."""
        self.certified_at, self.sweeps = self.passes, 0
        if 0 < self.residual < _UNKNOWN:
            self.gap_a_residual = min(gap / (self.residual + self.unseen), 4 * self.gap_a_residual)
