"""Other libraries' names for settings.

They are explained and never accepted, because several mean different things in different libraries.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Foreign:
    name: str
    library: str
    ours: str
    trap: str = ""
    factor: str = ""  # What their value is multiplied by to give ours.

    def describe(self) -> str:
        return " ".join(filter(None, [f"{self.name} ({self.library}) is {self.ours}.", self.trap]))

    def rewrite(self, value: object) -> str:
        return f"{self.ours} = {value} x {self.factor}" if self.factor else f"{self.ours} = {value}"


_BATCH, _MINIBATCH = "ppo.batch_steps", "ppo.minibatch_steps"

# Names that have no counterpart, and what to know instead.
ABSENT = {
    "vf_coef": "The critic is a separate network with a normalised target, so its loss needs no weight.",
    "vf_loss_coeff": "The critic is a separate network, so its loss needs no weight.",
    "clip_range_vf": "Values are normalised, and not clipped.",
    "vf_clip_param": "Values are normalised, and not clipped.",
    "target_kl": 'Every update takes all its ppo.epochs. The "adaptive" ppo.schedule steers by the KL.',
    "kl_coeff": "There is no KL penalty. ppo.clip limits an update.",
    "num_minibatches": "Give their size: ppo.minibatch_steps = ppo.batch_steps / num_minibatches.",
    "anneal_lr": 'The learning rate falls to 0 unless ppo.schedule is "constant".',
    "time_horizon": "Advantages reach to the end of the episode or of the batch, so there is none to set.",
    "worker_index": "A factory with a parameter `index` is told which instance it builds.",
    "normalize": "Observations, advantages and value targets are always normalised.",
    "normalize_advantage": "Advantages are always normalised, over the batch.",
}

FOREIGN = (
    Foreign(
        "timesteps_per_actorbatch",
        "Baselines",
        _BATCH,
        "Theirs is per worker, and ours is the total: 8 workers x 256 is 2048. It is not an episode length.",
        "workers",
    ),
    Foreign(
        "optim_batchsize",
        "Baselines",
        _MINIBATCH,
        "Despite its name it is the minibatch, and it is per worker: 8 workers x 64 is 512.",
        "workers",
    ),
    Foreign("optim_epochs", "Baselines", "ppo.epochs"),
    Foreign("optim_stepsize", "Baselines", "ppo.learning_rate"),
    Foreign("train_batch_size", "RLlib", _BATCH, "Both count steps over all workers, not episodes."),
    Foreign("train_batch_size_per_learner", "RLlib", _BATCH, "Theirs is per learner.", "learners"),
    Foreign("sgd_minibatch_size", "RLlib", _MINIBATCH, "It is a part of the batch, so it cannot be larger."),
    Foreign("minibatch_size", "RLlib, CleanRL", _MINIBATCH),
    Foreign(
        "num_sgd_iter", "RLlib", "ppo.epochs", "It counts passes over the whole batch, not gradient steps."
    ),
    Foreign(
        "num_workers",
        "RLlib, Sample Factory",
        "actors",
        "More actors fill the same batch sooner and do not make it larger. Evaluators are eval.actors.",
    ),
    Foreign("num_env_runners", "RLlib", "actors"),
    Foreign("num_envs_per_env_runner", "RLlib", "envs_per_actor"),
    Foreign("evaluation_num_env_runners", "RLlib", "eval.actors"),
    Foreign("evaluation_config", "RLlib", "eval.env_args", "See also eval.env and eval.deterministic."),
    Foreign("num_envs_per_worker", "RLlib, Sample Factory", "envs_per_actor"),
    Foreign("env_config", "RLlib", "env_args", "Ours are passed as keyword arguments, not as one dict."),
    Foreign("fcnet_hiddens", "RLlib", "model.hidden"),
    Foreign(
        "n_steps", "SB3", _BATCH, "Theirs is per env, and ours is the total: 8 envs x 256 is 2048.", "envs"
    ),
    Foreign("num_steps", "CleanRL", _BATCH, "Theirs is per env, and ours is the total.", "envs"),
    Foreign("n_envs", "SB3", "envs_per_actor", "Theirs is the total, and ours is per actor."),
    Foreign(
        "num_envs", "CleanRL, ML-Agents", "envs_per_actor", "Theirs is the total, and ours is per actor."
    ),
    Foreign(
        "buffer_size",
        "ML-Agents",
        _BATCH,
        "It is the steps collected for one update. PPO has no replay buffer, which the name means elsewhere.",
    ),
    Foreign("batch_size", "SB3, ML-Agents", _MINIBATCH, "There it means the minibatch, not the batch."),
    Foreign("batch_size", "CleanRL", _BATCH, "There it means the whole batch."),
    Foreign("n_epochs", "SB3", "ppo.epochs"),
    Foreign("num_epochs", "RLlib, Sample Factory", "ppo.epochs"),
    Foreign("num_epoch", "ML-Agents", "ppo.epochs"),
    Foreign("update_epochs", "CleanRL", "ppo.epochs"),
    Foreign("total_timesteps", "SB3, CleanRL", "steps"),
    Foreign("max_timesteps", "Baselines", "steps"),
    Foreign(
        "max_steps", "ML-Agents", "steps", "It is the run's budget. An episode's limit is max_episode_steps."
    ),
    Foreign("eval_freq", "SB3", "eval.every_steps", "Theirs is per env, and ours is the total.", "envs"),
    Foreign("n_eval_episodes", "SB3", "eval.episodes"),
    Foreign("policy_kwargs", "SB3", "model.hidden", "See also model.activation."),
    Foreign("use_lstm", "RLlib", "model.memory", 'Ours is "lstm" or "gru".'),
    Foreign("lstm_cell_size", "RLlib", "model.memory_size"),
    Foreign("max_seq_len", "RLlib", "model.sequence_steps"),
    Foreign("sequence_length", "ML-Agents", "model.sequence_steps"),
    Foreign("features_extractor_class", "SB3", "model.module"),
    Foreign("net_arch", "SB3", "model.hidden"),
    Foreign("lr", "RLlib", "ppo.learning_rate", "Ours falls to 0 unless ppo.schedule is constant."),
    Foreign("lam", "Baselines", "ppo.gae_lambda"),
    Foreign("lambda", "RLlib", "ppo.gae_lambda"),
    Foreign("lambd", "ML-Agents", "ppo.gae_lambda"),
    Foreign("clip_range", "SB3", "ppo.clip"),
    Foreign("clip_param", "RLlib, Baselines", "ppo.clip"),
    Foreign("ent_coef", "SB3, CleanRL", "ppo.entropy"),
    Foreign("entropy_coeff", "RLlib", "ppo.entropy"),
    Foreign("entcoeff", "Baselines", "ppo.entropy"),
)
