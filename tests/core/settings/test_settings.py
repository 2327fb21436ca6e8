import re
import runpy
import tomllib

import pytest

from greenroom_core.base.errors import UsageError
from greenroom_core.base.machine import usable_cores
from greenroom_core.settings import explain, load
from greenroom_core.settings.foreign import FOREIGN
from greenroom_learner.reporting import plan
from support.processes import ROOT


def settings(*assignments):
    return load.validate(load.parse_assignments(["env=CartPole-v1", *assignments], "--set"))


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        (
            "ppo.minibatch_steps=4096",
            r"\(4096\) is larger than batch_steps \(2048\).*Lower ppo.minibatch_steps",
        ),
        ("ppo.learning_rat=1", "Did you mean ppo.learning_rate?"),
        ("gamma=0.9", "Did you mean ppo.gamma?"),
        ("ppo.steps=9", "Did you mean steps?"),
        ("pop.gamma=0.9", "Did you mean ppo?"),
        ("zzz=1", "`greenroom settings` lists them all"),
        ("ppo.timesteps_per_actorbatch=256", r"per worker.*ppo.batch_steps = 256 x workers"),
        ("optim_batchsize=64", r"it is the minibatch.*ppo.minibatch_steps = 64 x workers"),
        ("train_batch_size=4000", "ppo.batch_steps = 4000"),
        ("sgd_minibatch_size=128", "ppo.minibatch_steps = 128"),
        ("num_sgd_iter=30", "not gradient steps.*ppo.epochs = 30"),
        ("num_workers=4", "do not make it larger.*actors = 4"),
        ("ppo.n_steps=32", "per env.*ppo.batch_steps = 32 x envs"),
        ("buffer_size=10240", "no replay buffer.*ppo.batch_steps = 10240"),
        ("batch_size=64", r"(?s)SB3.*ppo.minibatch_steps = 64.*CleanRL.*ppo.batch_steps = 64"),
        ("buffer_size=50000", r"SAC in SB3.*sac.replay_steps = 50000"),
        ("sac.learning_starts=500", "sac.warmup_steps = 500"),
        ("gradient_steps=4", r"sac.min_replay_ratio = 4 / \(train_freq x envs\)"),
        ("train_freq=2", r"sac.min_replay_ratio = gradient_steps / \(2 x envs\)"),
        ("sac.tau=0.005", "target critics follow"),
        ("target_entropy=-1", "tunes its temperature itself"),
        ("sac.gamma=0.9", r"\[sac\] has no effect.* ppo. Write ppo.gamma instead, or use --algorithm sac"),
        ("sac.n_step=2", r"\[sac\] has no effect.*Leave it out"),
        ("beta=0.005", "ML-Agents.*ppo.entropy = 0.005"),
        ("ppo.epsilon=0.1", "ppo.clip = 0.1"),
        ("num_layers=3", "model.hidden = a list of length 3"),
        ("learning_rate_schedule=constant", 'ppo.schedule = "constant"'),
        ("hyperparameters.beta=0.005", "ppo.entropy = 0.005"),
        ("network_settings.hidden_units=256", r"model.hidden = \[256, 256\]"),
        ("hyperparameters.batch_size=64", r"ppo.minibatch_steps = 64\.$"),
        ("hyperparameters.epsilom=0.1", "Did you mean ppo.clip?"),
        ("memory_size=64", "Did you mean model.memory_size?"),
        ("env_config.size=3", "as one dict, which also has .worker_index"),
        ("vf_coef=0.5", "needs no weight"),
        ("target_kl=0.1", "all its ppo.epochs"),
        ("max_steps=100", "steps = 100"),
        ("steps=0", "steps = 0 cannot be used"),
        ("steps=1.5", "steps = 1.5 cannot be used"),
        ("steps=true", "must be a number"),
        ("simulator.direct_port=banana", "Write a whole number"),
        ("ppo.gamma=nan", "ppo.gamma"),
        ("ppo.learning_rate=inf", "finite"),
        ("ppo=3", "ppo is a section"),
        ("model.hidden=64", r"a list, such as \[64, 64\]"),
        ("device=gpu", "auto, cpu, cuda"),
        ("steps", "takes KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(assignment, complaint):
    with pytest.raises(UsageError, match=complaint):
        settings(assignment)


def test_a_target_needs_an_evaluator():
    with pytest.raises(UsageError, match="judged by evaluation"):
        settings("target_return=1", "eval.actors=0")


def test_values_as_people_type_them():
    given = settings(
        "steps=1e6",
        "seed=1_0",
        "ppo.schedule=Constant",
        "env_args.a=False",
        "env_args.b=x y=z",
        "ppo.clip=.1",
    )
    assert (given.steps, given.seed, given.ppo.schedule, given.ppo.clip) == (10**6, 10, "constant", 0.1)
    assert given.env_args == {"a": False, "b": "x y=z"}


def test_a_small_batch_takes_the_default_minibatch_down_with_it():
    assert settings("ppo.batch_steps=100").ppo.minibatch_steps == 100


def test_resolved_settings_read_back_the_same():
    resolved = load.resolve(settings("env_args.a.b=[1, 'x\"']", "timeouts.step=inf"), local_actors=True)
    assert resolved.seed is not None
    assert load.validate(tomllib.loads(resolved.to_toml())).model_dump() == resolved.model_dump()


def test_eval_args_are_laid_over_the_training_envs_only():
    common = ("env_args.size=3", "env_args.split=train", "eval.env_args.split=test")
    assert tomllib.loads(settings(*common).eval_recipe().args) == {"size": 3, "split": "test"}
    assert tomllib.loads(settings(*common, "eval.env=Other-v0").eval_recipe().args) == {"split": "test"}


def test_every_setting_is_explained_and_found_by_its_foreign_names():
    assert all(entry.description for entry in explain.entries())
    for other in FOREIGN:
        assert other.ours in [entry.key for entry in explain.search(other.name)]


TRAINER_FILE = """
env = "CartPole-v1"
[behaviors.Walker]
trainer_type = "ppo"
max_steps = 900
time_horizon = 64
summary_freq = 100
keep_checkpoints = 4
checkpoint_interval = 300
threaded = false
init_path = "earlier"
self_play = { window = 5, save_steps = 100 }
behavioral_cloning = { demo_path = "a.demo", batch_size = 7 }
[behaviors.Walker.hyperparameters]
batch_size = 32
buffer_size = 320
learning_rate = 0.002
beta = 0.03
epsilon = 0.15
lambd = 0.9
num_epoch = 5
shared_critic = false
learning_rate_schedule = "constant"
beta_schedule = "linear"
epsilon_schedule = "linear"
[behaviors.Walker.network_settings]
normalize = true
hidden_units = 48
num_layers = 2
vis_encode_type = "simple"
goal_conditioning_type = "none"
deterministic = false
memory = { sequence_length = 8, memory_size = 96 }
[behaviors.Walker.reward_signals]
extrinsic = { gamma = 0.97, strength = 1.0, network_settings = { hidden_units = 7 } }
curiosity = { gamma = 0.7, learning_rate = 0.7 }
"""


def test_a_whole_ml_agents_file_is_explained_name_by_name(shell):
    (shell.cwd / "job.toml").write_text(TRAINER_FILE)
    output = shell.run("train", "job.toml", status=2)
    assert "job.toml, line 3: behaviors is a section of ML-Agents'" in output
    assert "Did you mean" not in output and "lists them all" not in output
    assert sorted(re.findall(r"Write (.*)\.$", output, re.MULTILINE)) == [
        "checkpoint.every_seconds = the seconds that 300 steps take",
        "checkpoint.keep = 4",
        "eval.deterministic = false",
        "model.hidden = [48, 48]",
        "model.hidden = a list of length 2",
        "model.memory_size = 96 x 0.5",
        "model.sequence_steps = 8",
        "ppo.batch_steps = 320",
        "ppo.clip = 0.15",
        "ppo.entropy = 0.03",
        "ppo.epochs = 5",
        "ppo.gae_lambda = 0.9",
        "ppo.gamma = 0.97",
        "ppo.learning_rate = 0.002",
        "ppo.max_lag = 1 for true, or 0 for false",
        "ppo.minibatch_steps = 32",
        'ppo.schedule = "constant"',
        "steps = 900",
    ]


@pytest.mark.parametrize(
    ("word", "first_line"),
    [
        ("beta", "ppo.entropy = 0.0"),
        ("hyperparameters.epsilon", "ppo.clip = 0.2"),
        ("behaviors.Walker.network_settings.num_layers", "model.hidden = [64, 64]"),
        ("reward_signals.extrinsic.gamma", "ppo.gamma = 0.99"),
        ("reward_signals.curiosity.gamma", "reward_signals.curiosity.gamma"),
        ("model.memory", 'model.memory = "none"'),
        ("network_settings.memory", 'model.memory = "none"'),
        ("thread", 'stepping = "auto"'),
        ("ML-Agents", "steps = 1000000"),
        ("hyperparameters", "steps = 1000000"),
    ],
)
def test_the_settings_command_knows_ml_agents_names(shell, word, first_line):
    assert shell.run("settings", word).splitlines()[0] == first_line


def test_a_nested_name_typed_as_an_option_is_explained(shell):
    assert "ppo.entropy = VALUE" in shell.run("train", "CartPole-v1", "--hyperparameters.beta=0.1", status=2)


def test_the_reference_page_is_current():
    tables = runpy.run_path(str(ROOT / "docs" / "settings_tables.py"))
    assert tables["PAGE"].read_text() == tables["page"](), "run `make docs`"


def test_the_plan_does_the_arithmetic():
    given = settings(
        "actors=3", "envs_per_actor=8", "ppo.batch_steps=1200", "ppo.minibatch_steps=300", "ppo.epochs=5"
    )
    text = dict(plan.describe(given, local_actors=True))
    assert "1,200 steps from 24 envs (3 actors x 8), about 50 steps each" in text["Batch"]
    assert "runs across episode ends" in text["Batch"]
    assert "4 minibatches of 300 steps, for 5 epochs: 20 gradient steps" in text["Update"]


def test_a_cpu_quota_limits_the_cores(tmp_path):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_cores(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    assert usable_cores(tmp_path) == 1


SOURCES = 'sources=[{name="a", env="A-v0"}, {name="rig", env="sim://lab:1", min_share=0.2}]'


@pytest.mark.parametrize(
    ("assignments", "complaint"),
    [
        ([SOURCES], "say in eval.env"),
        ([SOURCES, "env=A-v0", "eval.env=A-v0"], "and not both"),
        ([SOURCES, "actors=2", "eval.env=A-v0"], "belong to each source"),
        ([SOURCES.replace("min_share", "minshare"), "eval.env=A-v0"], "Did you mean sources.min_share"),
        ([SOURCES.replace('"rig"', '"a"'), "eval.env=A-v0"], "same name"),
        (["env=sim://lab"], "sim://host:port"),
        (["env=sim://lab:1", "env_args.a=1"], "--env-arg"),
        (["env=A-v0", "shared=true", "eval.env_args.a=1"], "eval.reset_options"),
        (["steps=5"], "name no env"),
    ],
)
def test_a_contradiction_about_sources_or_handles_is_named(assignments, complaint):
    with pytest.raises(UsageError, match=complaint):
        load.validate(load.parse_assignments(assignments, "--set"))


def test_the_plan_says_when_a_shared_simulators_first_score_is_due():
    given = load.resolve(settings("shared=true", "eval.share=0.2"), local_actors=True)
    assert (
        "due about 11 episodes after the first update"
        in dict(plan.describe(given, local_actors=True))["Scoring"]
    )


def test_a_preset_lies_between_the_defaults_and_what_is_given():
    def settings(**given):
        return load.validate(load.with_preset(given))

    game = settings(env="ALE/Pong-v5", ppo={"epochs": 3, "batch_steps": 128})
    assert (game.preset, game.clip_rewards, game.ppo.clip) == ("atari", True, 0.1)
    assert (game.ppo.epochs, game.ppo.minibatch_steps, game.ppo.gamma) == (3, 128, 0.99)
    assert not settings(env="ALE/Pong-v5", preset="none").atari_frames
    assert settings(env="Hopper-v5").preset == "none"
    ppo1 = [settings(env="x", preset=name).ppo for name in ("ppo1-atari", "PPO1-MuJoCo")]
    assert [(p.batch_steps, p.minibatch_steps, p.epochs, p.learning_rate, p.entropy) for p in ppo1] == [
        (2048, 512, 4, 1e-3, 0.01),
        (2048, 64, 10, 3e-4, 0),
    ]
    with pytest.raises(UsageError, match="'ppo1-atari'"):
        settings(env="x", preset="ppo1")
