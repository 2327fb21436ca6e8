"""The set-ups among which each peer's best may lie. All are tried on the first seed."""

from peers.job import SetUp

# The RL Baselines3 Zoo's settings for CartPole. They are also the base of the other peers' own.
ZOO = {
    "envs": 8,
    "batch_steps": 256,
    "minibatch_steps": 256,
    "epochs": 20,
    "gamma": 0.98,
    "gae_lambda": 0.8,
    "learning_rate": 1e-3,
    "decay_steps": 100_000,
}
# Fewer, wider steps of the env and fewer gradient steps, for peers that pay more for each.
WIDE = ZOO | {"envs": 32, "batch_steps": 1024, "epochs": 8, "decay_steps": None}
# Without normalisation, those learn too slowly.
BOLD = WIDE | {"gae_lambda": 0.95, "learning_rate": 3e-3, "decay_steps": 100_000}


def set_ups(cores: int) -> dict[str, dict[str, list[SetUp]]]:
    """By peer, and then by workload. A peer sits out a workload that is missing."""
    one, every = SetUp("one process, one thread"), SetUp("one process, all threads", threads=cores)
    # A power of two divides the envs evenly.
    workers = min(8, 2 ** (cores.bit_length() - 1))
    runners = SetUp(f"{workers} env runner(s), all threads", threads=cores, workers=workers)
    asynchronous = SetUp(f"asynchronous, {max(1, workers // 2)} worker(s)", workers=max(1, workers // 2))
    wide = SetUp("32 envs, 1024 / 256 / 8, learning rate 3e-3", tuned=BOLD)
    return {
        "sb3": {
            "throughput": [one, every],
            "plain": [
                SetUp("DummyVecEnv, one thread", native=False),
                SetUp("DummyVecEnv, all threads", threads=cores, native=False),
            ],
            "solve": [SetUp("the Zoo's settings", tuned=ZOO), wide],
            "table": [one, every],
            "pong": [every, SetUp("all threads, channels-last", threads=cores, channels_last=True)],
        },
        "sample-factory": {
            "throughput": [one, every, asynchronous],
            "solve": [SetUp("32 envs, 1024 / 256 / 8, normalised", normalise=True, tuned=WIDE)],
            "table": [one, every, asynchronous],
        },
        "rllib": {
            "throughput": [every, runners],
            "solve": [wide],
            "table": [every, runners],
        },
    }
