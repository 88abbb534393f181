"""Who meets whom: a round-robin tournament of blocks."""

Match = tuple[int, int]


def rounds(n_blocks: int) -> list[list[Match]]:
    """The rounds of one pass. Every pair of blocks meets once, and none plays twice in a round.

    This is the circle method: one block stays put while the others turn around it, and when the
    count is odd, whoever would meet the missing block has a bye. In the last round, each block
    plays itself.
    """
    circle = n_blocks - 1 + n_blocks % 2
    turns = [
        [(turn, circle)] * (circle < n_blocks)
        + [((turn + k) % circle, (turn - k) % circle) for k in range(1, circle // 2 + 1)]
        for turn in range(circle)
    ]
    return [*filter(None, turns), [(block, block) for block in range(n_blocks)]]
