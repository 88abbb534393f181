"""Who meets whom: a round-robin tournament of teams."""

Match = tuple[int, int]


def rounds(n_teams: int) -> list[list[Match]]:
    """The rounds of one pass. Every pair of teams meets once, and none plays twice in a round.

    This is the circle method: one team stays put while the others turn around it, and when the
    count is odd, whoever would meet the missing team has a bye. In the last round, each team
    plays itself.
    """
    circle = n_teams - 1 + n_teams % 2
    turns = [
        [(turn, circle)] * (circle < n_teams)
        + [((turn + k) % circle, (turn - k) % circle) for k in range(1, circle // 2 + 1)]
        for turn in range(circle)
    ]
    return [*filter(None, turns), [(team, team) for team in range(n_teams)]]
