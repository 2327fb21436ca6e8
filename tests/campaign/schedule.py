"""Which run gets which faults."""

from campaign.faults import CLOSING, FAULTS, OPENING


def deal(kinds, faults, per_run, rng):
    """Each run's faults. They come from shuffled decks, so that every kind has its turn."""
    deck, dealt = [name for name in kinds for _ in range(FAULTS[name].weight)], []
    while deck and len(dealt) < faults:
        dealt += rng.sample(deck, len(deck))
    runs = [dealt[start : min(start + per_run, faults)] for start in range(0, faults, per_run)]
    for run in runs[::4] if OPENING in kinds else ():
        run.insert(0, OPENING)
    for run in runs[::-4] if CLOSING in kinds else ():
        run.append(CLOSING)
    return runs
