"""Choose how large a block and a slab may be, and how many tasks may run at once."""

from dataclasses import replace

import numpy as np

from .._utils.messages import Argument, Message
from .._utils.sizes import ENTRY_BYTES, PACK, SCAN_BYTES
from .plan import ROW_ENTRIES, Needs, Plan, Shape, Workers, gram_cost, megabytes, slabs_room
from .teams import Block, Team, consecutive_teams, divided, fair_teams, total

_RESERVE = 20 * 10**6  # graphs, handles, Zarr's buffers and the allocator's slack
_SLACK = 0.06  # of the limit is left unused, since sizes are estimates and a heap has holes
_CHUNK_BYTES = 30 * 10**6  # to read, convert and shuffle or score one chunk of a data store
_LARGEST_BLOCK, _LARGEST_SLAB = 512 * 10**6, 4 * 10**9
_SMALLEST_BLOCK = 10**6
# A task holds two slabs; a block and its new version or a panel; and a third block's worth of
# duals and shortlists.
_TASK_SLABS, _TASK_BLOCKS = 2, 3.5
_LONE_SLAB = 1.3  # or one, with the facts and targets of a second
# Tasks take this share of the memory, or so much each over their floor. The rest keeps state.
_TASKS_SHARE, _AMPLE_TASK = 0.3, 120 * 10**6
# Of what rows in memory leave, a task takes this much, but between these shares.
_FAIR_TASK, _KEPT_SHARES = 100 * 10**6, np.array([0.45, 0.7])
_MOST_SHARE = 0.88  # and this share, if it reads its own rows
_SLAB_SHARE = 0.38  # the most of a task's memory that one slab may take
_SMALLEST_SLAB = 2**18  # entries: any fewer would not repay a read
_SMALLEST_TASK = 5 * 10**4  # entries of a block's own rows: fewer would not repay a task
_SMALLEST_MATCH = 10**4  # entries in all: with fewer, a second round costs more than it saves
# One team takes a third more passes. Each further one opens every class once more in a pass.
_TEAMS, _MOST_TEAMS = 2, 32
_MOST_BLOCKS = 10_000  # that may be asked for
_MOST_INDEPENDENT = 1024  # classes in a task
_STRIP_BYTES = 16  # a strip's task holds ten float32 copies, and has over three blocks' room
_DENSE_FILL = 0.7  # of a block's room
_COST_POWER = 0.75  # a class's pairs grow as about this power of its rows
_DUALS_ROOM = 8  # in entries
_DEALT = _FAIR = 0.95  # room to spare, as rows are dealt at random and teams are not quite equal


def _weight_counts(shape: Shape, needs: Needs) -> np.ndarray:
    dense = np.full(len(shape.class_rows), shape.n_columns)
    return dense if needs.dense_height else shape.weight_counts


def _rows_bytes(shape: Shape) -> int:
    return ENTRY_BYTES * int(shape.class_values.sum() + 3 * shape.class_rows.sum())


def _process_bytes(plan: Plan) -> int:
    """What a process holds whatever runs in it: mostly the column map and the classes."""
    return _RESERVE + 24 * plan.n_columns + 64 * plan.n_classes


def _scratch_bytes(plan: Plan) -> int:
    return SCAN_BYTES + (12 + plan.needs.column_bytes) * plan.n_columns + plan.needs.gram_bytes


def _task_bytes(plan: Plan, slabs: float = _TASK_SLABS) -> int:
    """The most that any one task takes: a match, or a chunk of rows with a block and a panel."""
    match = int(slabs * plan.slab_bytes + _TASK_BLOCKS * plan.block_bytes)
    return max(match, _CHUNK_BYTES + 2 * plan.block_bytes) + _scratch_bytes(plan)


def _own_slabs(shape: Shape, needs: Needs) -> float:
    """What a task takes beside slabs that are in memory anyway, in slabs."""
    beside = (ROW_ENTRIES + _TASK_SLABS * needs.row_entries) * shape.class_rows.sum()
    return float(beside / (shape.class_entries + needs.row_entries * shape.class_rows).sum())


def _held_slabs(teams: tuple[Team, ...]) -> float:
    """What a task takes if it reads its slabs, in slabs. See `Plan.slabs_at_once`."""
    return _LONE_SLAB if len(teams) > 2 else _TASK_SLABS


def _at_once(plan: Plan, workers: Workers, slabs: float = _TASK_SLABS) -> tuple[int, int]:
    """How many tasks a process can run at once, and the memory that this leaves."""
    needed = 1 if workers.shared_memory else workers.threads_a_process  # only ours can stay idle
    process, task = _process_bytes(plan), _task_bytes(plan, slabs)
    if workers.memory_limit < (floor := process + needed * task):
        raise ValueError(
            Message(
                Argument("memory_limit"),
                f" is {megabytes(workers.memory_limit)}, below this fit's floor of "
                f"{megabytes(floor)}: {megabytes(process)} for the column map and what is kept for "
                f"the classes, and {megabytes(task)} for a chunk or slab of rows and two classes "
                f"in each of {needed} thread(s)."
                + f" Of that, {gram_cost(plan)}."
                * bool(plan.needs.gram_bytes),
            )
        )
    concurrency = min(workers.threads_a_process, (workers.memory_limit - process) // task)
    usable = int((1 - _SLACK) * workers.memory_limit)
    return concurrency, max(usable - process - concurrency * task, 0)


def reading_concurrency(workers: Workers) -> int:
    """How many chunks may be read at once. Refuses a limit that is too low for any data."""
    return scoring_concurrency(workers, 0, _SMALLEST_BLOCK)[0]


def scoring_concurrency(workers: Workers, n_columns: int, block_bytes: int) -> tuple[int, int]:
    """How many chunks a saved model may score at once, and the memory that this leaves."""
    return _at_once(Plan((), (), 0, n_columns, block_bytes, 0), workers)


def make_plan(shape: Shape, needs: Needs, workers: Workers, n_blocks: int | None) -> Plan:
    """Cut a fit into `n_blocks`, or enough for the workers; into more where memory demands it."""
    count = _count_blocks(shape, needs, workers, n_blocks)

    def kept(count: int) -> Plan:
        plan = _cut(shape, needs, workers, count, keeps_slabs=True)
        return _with_room(plan, shape, workers, _own_slabs(shape, needs))

    if not (plan := kept(count)).keeps_slabs:
        return for_workers(_cut(shape, needs, workers, count, keeps_slabs=False), shape, workers)
    if n_blocks is None and workers.threads == 1 and not needs.independent:
        single = kept(1)  # which builds each class once in a pass, and not once for each team
        if single.keeps_slabs and not single.stores_weights:
            return single if single.run_entries >= plan.run_entries else plan
    return plan


def for_workers(plan: Plan, shape: Shape, workers: Workers) -> Plan:
    """The same cuts, with as much running at once, and staying in memory, as the limit allows."""
    shared = _with_room(plan, shape, workers, _own_slabs(shape, plan.needs))
    return (
        shared if shared.keeps_slabs else _with_room(plan, shape, workers, _held_slabs(plan.teams))
    )


def strip_width(plan: Plan, n_tasks: int) -> int:
    """Narrow enough to make so many strips, and for a task's memory."""
    fitting = plan.block_bytes // (_STRIP_BYTES * max(plan.needs.dense_height, 1))
    return max(min(-(-plan.n_columns // n_tasks), fitting), 1)


def _count_blocks(shape: Shape, needs: Needs, workers: Workers, asked: int | None) -> int:
    n_vectors = needs.n_vectors or len(shape.class_rows)
    if asked is None and needs.independent:
        return min(2 * workers.threads, -(-n_vectors // PACK))
    if asked is None:
        worthwhile = min(int(shape.class_entries.sum()) // _SMALLEST_TASK, n_vectors // 2)
        n_teams = 1 if needs.one_team or shape.class_entries.sum() < _SMALLEST_MATCH else _TEAMS
        return n_teams * max(-(-min(workers.threads, worthwhile) // n_teams), 1)
    if min(asked, n_vectors) > _MOST_BLOCKS:
        cause = (
            f" would plan {min(asked, n_vectors):,} tasks in every round, and each goes through "
            f'the rows. It may be at most {_MOST_BLOCKS:,}: "auto" gives enough for the workers.'
        )
        raise ValueError(Message(Argument("n_blocks", asked), cause))
    return asked


def _cut(shape: Shape, needs: Needs, workers: Workers, n_blocks: int, keeps_slabs: bool) -> Plan:
    """For rows that stay in memory, or for tasks that each read their own."""
    n_classes = len(shape.class_rows)
    entries = shape.class_entries + needs.row_entries * shape.class_rows
    weights = _weight_counts(shape, needs)

    # The least that will do: one class with a weight in every column, and a few long rows.
    least_block = max(_SMALLEST_BLOCK, ENTRY_BYTES * (shape.n_columns + shape.longest_row))
    least_slab = max(_SMALLEST_BLOCK, 2 * ENTRY_BYTES * shape.longest_row)
    least = Plan((), (), n_classes, shape.n_columns, least_block, least_slab, needs)
    kept = keeps_slabs * slabs_room(_rows_bytes(shape), needs, workers.shared_memory)
    share = (workers.memory_limit - _process_bytes(least) - kept) // _at_once(least, workers)[0]
    ample = max(_TASKS_SHARE * share, _AMPLE_TASK + _task_bytes(least))
    free = min(
        np.clip(_FAIR_TASK, *share * _KEPT_SHARES) if keeps_slabs else _MOST_SHARE * share, ample
    )
    free = max(free, _task_bytes(least)) - _scratch_bytes(least)

    slabs = _own_slabs(shape, needs) if keeps_slabs else _TASK_SLABS
    room = min(_SLAB_SHARE * _TASK_SLABS * free, free - _TASK_BLOCKS * least_block) / slabs
    room = max(min(room, _LARGEST_SLAB), least_slab) / ENTRY_BYTES
    teams = _teams(entries, weights, needs, n_blocks, room, keeps_slabs, workers.threads)
    largest = max(total(entries, team.runs) / team.n_slabs for team in teams)
    slab_bytes = max(int(ENTRY_BYTES * largest / _DEALT), least_slab)

    slabs = slabs if keeps_slabs else _held_slabs(teams)
    affordable = min((free - slabs * slab_bytes) / _TASK_BLOCKS, (free - _CHUNK_BYTES) / 2)
    block_bytes = int(max(min(affordable, _largest_block(shape)), least_block))
    if needs.independent:
        n_vectors, dense_bytes = needs.n_vectors or n_classes, ENTRY_BYTES * max(shape.n_columns, 1)
        fitting = block_bytes // dense_bytes if needs.dense_height else n_vectors
        blocks = _whole_packs(n_vectors, n_blocks, max(min(fitting, _MOST_INDEPENDENT), 1))
    else:
        blocks = _blocks(teams, shape, n_blocks, block_bytes if needs.dense_height else None)
    plan = Plan(teams, blocks, n_classes, shape.n_columns, block_bytes, slab_bytes, needs)
    return replace(plan, strip_width=strip_width(plan, 2 * n_blocks))


def _teams(
    entries: np.ndarray,
    weights: np.ndarray,
    needs: Needs,
    n_blocks: int,
    room: float,
    kept: bool,
    threads: int,
) -> tuple[Team, ...]:
    """With slabs of up to so many entries.

    A block's weights are gone through once for each slab that it meets, and again for each but the
    last of its own. So where they are large and memory is short, slabs are as large as they can be,
    and one to a team.
    """
    n_teams = 1 if needs.one_team else min(n_blocks, _TEAMS)
    if not (kept or needs.one_team or needs.dense_height):
        needed = min(entries.sum(), weights.sum()) / (_FAIR * _DEALT * room)
        if min(needed, _MOST_TEAMS) > 2:
            needed = max(needed * _LONE_SLAB / _TASK_SLABS, 3)
            room = room * _TASK_SLABS / _LONE_SLAB
        n_teams = max(n_teams, min(int(np.ceil(needed)), _MOST_TEAMS))
    if n_teams > _TEAMS and threads == 1:  # nothing waits, and each run of a team reads the rows
        team_runs = consecutive_teams(entries, n_teams)
    else:
        team_runs = fair_teams(entries, n_teams)
    worthwhile = max(total(entries if needs.one_team else weights, runs) for runs in team_runs)
    slab = min(max(_SMALLEST_SLAB, worthwhile) if n_teams <= _TEAMS else room, _DEALT * room)
    return tuple(
        Team(runs, max(int(np.ceil(total(entries, runs) / slab)), 1)) for runs in team_runs
    )


def _blocks(
    teams: tuple[Team, ...], shape: Shape, n_blocks: int, dense_bytes: int | None
) -> tuple[Block, ...]:
    """The teams' runs as so many blocks. Dense ones are held whole, and so may have to be more."""
    runs = sorted(run for team in teams for run in team.runs)
    costs = (shape.class_rows + 1.0) ** (0 if dense_bytes else _COST_POWER)
    sizes = np.array([costs[run.classes].sum() for run in runs])
    counts, most = np.ones(len(runs), int), np.array([run.n_classes for run in runs])
    if dense_bytes:
        whole = ENTRY_BYTES * shape.n_columns * most
        counts = np.minimum(whole // int(_DENSE_FILL * dense_bytes) + 1, most)
    for _ in range(min(n_blocks, most.sum()) - counts.sum()):
        counts[np.argmax(np.where(counts < most, sizes / counts, -1))] += 1
    return tuple(
        b for run, n in zip(runs, counts.tolist(), strict=True) for b in divided(run, costs, n)
    )


def _whole_packs(n_classes: int, n_blocks: int, most: int) -> tuple[Block, ...]:
    """Blocks of independent classes, which all cost the same. A pack costs as much half full."""
    n_blocks *= -(-n_classes // (n_blocks * most))
    step = PACK if n_classes > PACK * (n_blocks - 1) and most >= 2 * PACK else 1
    n_steps = -(-n_classes // step)
    parts = divided(Block(0, n_steps), np.ones(n_steps), n_blocks)
    return tuple(Block(at * step, min(n * step, n_classes - at * step)) for at, n in parts)


def _largest_block(shape: Shape) -> int:
    """No more than one block could ever use, so that a small fit can go on in little memory."""
    n_classes = len(shape.class_rows)
    weights = 2 * n_classes * shape.n_columns + shape.longest_row
    duals = _DUALS_ROOM * n_classes * int(shape.class_rows.sum())
    return min(_LARGEST_BLOCK, ENTRY_BYTES * max(weights, duals))


def _with_room(plan: Plan, shape: Shape, workers: Workers, slabs: float) -> Plan:
    concurrency, spare = _at_once(plan, workers, slabs)
    return replace(
        plan,
        memory_limit=workers.memory_limit,
        concurrency=concurrency,
        spare_bytes=spare,
        shared_memory=workers.shared_memory,
        processes=workers.processes,
        rows_bytes=_rows_bytes(shape),
        weights_bytes=ENTRY_BYTES * int(_weight_counts(shape, plan.needs).sum()),
    )
