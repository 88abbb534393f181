"""The tuned values of the tournament and of the outer loop, each with its reason.

They change how soon a fit ends, and never what its certificate proves. `benchmarks/ablation.py`
switches each special case off in turn. Scores are in margins, so a row should lead its rivals by 1.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    """There is one, which tests and benchmarks change in place."""

    # The penalty that ties a row's τ to its duals is, for s = τ q,
    # ρ = tie / (√(s + ε) √(1 + s / large_size) + sharing (m − 1)).
    tie: float = 0.25  # more suits dense rows, and less suits text
    sharing: float = 0.4  # so m ρ, which shortens a block's steps, tends to tie / sharing
    least_size: float = 0.1  # ε: rows whose τ is smaller still are tied alike
    large_size: float = 100  # past it ρ falls as 1 / τ, or a row with hundreds of rivals stalls
    crowd: float = 4000  # rows of a class, past which ρ grows as the root of their number
    tie_of_label_sets: float = 0.45  # many more of their duals are at a bound, and do not yield
    bold_passes: int = 30  # for so long, a row's labels count on sharing each change
    pace: float = 1.4  # multiplier steps in a pass. At one in each of two rounds, they oscillate
    least_start: float = 0.5  # of a multiplier, where C is so small that every dual is at its bound
    least_copies: int = 4  # classes with one row, for its duals to start at their bound
    recentring: float = 0.6  # the weights follow with a lag, so three times a full step diverges
    proximal: float = 3  # κ² over the duals' mean size. The passes change little from 2 to 4
    least_kappa: float = 2  # a smaller κ does not repay building V in every pass
    most_turns: int = 1024  # further steps of one large τ in a match

    # A pair without a dual is stepped if it is this near to its margin. It is likely to count
    # before the next search, and a step that finds it clear costs little.
    near: float = 0.03
    near_share: float = 0.35  # but no more of its score than this, since most classes score about 0
    new_rivals: int = 20  # a search lists this many for any row
    least_new_rivals: int = 2  # and a scan this many, from any run of classes
    growth: int = 3  # and so many for each that has a dual
    rivals_a_box: float = 12  # or so many for each further dual at its bound that its τ would take
    random_rivals: int = 40  # for a row whose unlisted rivals may score as much as its own class

    # A screen omits a weight that can only lower scores, if it is negligible. That loosens the
    # bounds, and so lengthens the lists, but there are far fewer weights to go through.
    negligible: float = 0.024  # of its class's norm
    most_norm: float = 3  # which counts as this at most, for rows of length 1
    rough_gap: float = 0.05  # fewer are omitted as the gap falls below this
    common: float = 1 / 16  # and in a column that this share of the classes have a value in
    least_sample: int = 128  # rows that a review scans, for an estimate that seldom misleads
    sampled_share: float = 1 / 2048  # and this share of all

    # Between searches, a row's own score stays above the rivals that it has not listed.
    depth: int = 20  # it follows the score this many places below the rivals at their bound
    most_depth: float = 1 / 4  # of the classes: a score that so many reach says little of the rest
    caution: float = 0.3  # less this share of it, since scores shrink as training goes on

    settled: float = 0.5  # search again once sweeps have cut the residual to this share
    most_sweeps: int = 16  # or after this many
    decay: float = 0.6  # about what one sweep leaves of the residual
    next_find: float = 0.3  # what a search finds, as a share of what the one before found
    next_gap: float = 0.2  # the rivals that a review misses leave about this share of its gap
    sure: float = 0.8  # of `tol`: a few more sweeps cost less than a certificate that just fails
    longest_wait: int = 24  # passes without a certificate, in case the estimates are far out


TUNING = Tuning()
