"""When to scan, when only to sweep, and when to pay for a certificate.

It all follows from counted quantities, never from the clock, so a fit can be repeated exactly.
"""

from dataclasses import dataclass

_UNKNOWN = 1e30  # not infinity, which JSON cannot hold
_SETTLED = 0.35  # scan again once sweeps have cut the residual to this share
_MOST_SWEEPS = 16
_DECAY = 0.6  # about what one sweep leaves of the residual
_NEXT_FIND = 0.3  # and what a scan finds, as a share of what the one before found
_NEXT_GAP = 0.2  # the rivals that a review misses leave about this share of its gap
_SURE = 0.8  # of `tol`: a few more sweeps cost less than a certificate that just fails
_LONGEST_WAIT = 24


@dataclass
class Pacing:
    """The memory of the outer loop."""

    passes: int = 0
    scans: int = 0
    sweeps: int = 0  # since the last scan or certificate
    residual: float = _UNKNOWN  # of the last pass, relative to the objective
    fresh_residual: float = _UNKNOWN  # of the first pass with the latest rivals
    unseen: float = _UNKNOWN  # the residual that the next scan is likely to turn up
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
        return self.passes - self.certified_at >= max(_LONGEST_WAIT, self.certified_at // 2)

    def scan_due(self, tol: float) -> bool:
        """Whether the next pass should look for new rivals."""
        if self.passes == 0:
            return True
        settled = self.residual <= _SETTLED * self.fresh_residual
        most = min(self.scans + 1, _MOST_SWEEPS)
        after_a_sweep = self.gap_a_residual * (_DECAY * self.residual + self.unseen)
        if after_a_sweep <= _SURE * tol and self.sweeps <= most:  # then a certificate will be due
            return False
        return settled or self.sweeps >= most

    def certificate_due(self, tol: float) -> bool:
        """Whether it is likely to pass."""
        likely = self.estimate <= tol * (1 if self.scan_due(tol) else _SURE)
        wait = max(2 * bool(self.reviewed_at), self.certified_at // 16)
        return likely and self.passes - self.reviewed_at >= wait

    def played(self, scanned: bool, residual: float, objective: float) -> None:
        """Take note of a pass."""
        left = _DECAY * self.residual if self.passes else 0
        known = self.just_reviewed and self.residual < _UNKNOWN
        missed = _NEXT_GAP * (self.residual + self.unseen) * known
        self.residual = residual / objective if objective > 0 else _UNKNOWN if residual else 0.0
        if scanned:
            self.fresh_residual = self.residual
            self.unseen = max(_NEXT_FIND * (self.residual - left), missed)
        self.passes += 1
        self.scans += scanned
        self.sweeps = 0 if scanned else self.sweeps + 1

    def certified(self, gap: float) -> None:
        """Take note of a certificate."""
        self.certified_at = self.passes
        self.reviewed(gap)

    def reviewed(self, gap: float) -> None:
        """Take note of the gap, or of an unbiased estimate."""
        self.reviewed_at, self.sweeps = self.passes, 0
        if 0 < self.residual < _UNKNOWN:
            self.gap_a_residual = min(gap / (self.residual + self.unseen), 8 * self.gap_a_residual)
