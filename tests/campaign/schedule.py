"""Which run gets which faults."""

from campaign.faults import CLOSING, FAULTS, OPENING


def assign(kinds, faults, per_run, rng):
    """Each run's faults. All kinds are shuffled and used up before any comes again."""
    pool, assigned = [name for name in kinds for _ in range(FAULTS[name].weight)], []
    while pool and len(assigned) < faults:
        assigned += rng.sample(pool, len(pool))
    runs = [assigned[start : min(start + per_run, faults)] for start in range(0, faults, per_run)]
    for run in runs[::4] if OPENING in kinds else ():
        run.insert(0, OPENING)
    for run in runs[::-4] if CLOSING in kinds else ():
        run.append(CLOSING)
    return runs
