"""`greenroom.train` and `greenroom.load_policy`."""

import functools
import signal
import sys

import gymnasium as gym
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import greenroom
import zoo
from support.processes import FORMATS, alive, wait_until

QUICK = {"steps": 500, "ppo": {"batch_steps": 256, "epochs": 1}}

SCRIPT = """
import gymnasium as gym, greenroom

class Mine(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, 7.0, True, False, {}
"""


def test_a_script_trains_on_its_own_class_without_a_main_guard(shell):
    (shell.cwd / "job.py").write_text(
        f"{SCRIPT}\nprint('got', greenroom.train(Mine, **{QUICK}).summary['eval_return'])"
    )
    assert shell.program(sys.executable, "job.py").finish().count("got 7.0") == 1
    assert len(list(shell.cwd.glob("runs/*"))) == 1
    assert shell.score("latest")["mean_return"] == 7


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_script_saves_the_run_and_leaves_nothing(shell, number):
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    (shell.cwd / "job.py").write_text(f"{SCRIPT}\n{setup}\ngreenroom.train(Mine, out='run', steps=10**9)")
    script, run = shell.program(sys.executable, "job.py"), shell.results()
    run.wait_for_updates(2)
    children = script.descendants()
    script.process.send_signal(number)
    script.finish(-number)
    wait_until(lambda: not any(alive(child.pid) for child in children))
    assert run["status"] == "interrupted"
    assert run.newest().checkpoint.counters.env_steps == run["env_steps"]


@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        ("import sys; PAY = float(len(sys.argv))", "", "reads the global `PAY`"),
        ("PAY = 7.0", "if __name__ == '__main__': PAY = 8.0", "reads the global `PAY`"),
        (
            "import sys; PAY = float(sys.argv[1]) if sys.argv[1:] else sys.exit(2)",
            "",
            "exits when it is imported",
        ),
    ],
)
def test_a_script_whose_env_would_differ_in_workers_is_refused(shell, before, after, complaint):
    (shell.cwd / "job.py").write_text(
        f"{before}\n{SCRIPT.replace('7.0', 'PAY')}\n{after}\ngreenroom.train(Mine, **{QUICK})"
    )
    output = shell.program(sys.executable, "job.py", "5").finish(1)
    assert complaint in output
    assert "Pass what varies as env_args" in output


def test_a_notebook_sees_progress_and_is_told_how_to_share_a_class(tmp_path):
    cells = [
        f"import greenroom\nrun = greenroom.train('CartPole-v1', **{QUICK})",
        "greenroom.load_policy(run.path).value([0, 0, 0, 0])",
        f"{SCRIPT}\ngreenroom.train(Mine)",
    ]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(book, timeout=120, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()
    trained, valued, refused = (cell.outputs for cell in book.cells)
    assert "Finished: " in "".join(output.get("text", "") for output in trained)
    (path,) = tmp_path.glob("runs/*")
    assert float(valued[-1]["data"]["text/plain"]) == greenroom.load_policy(path).value([0, 0, 0, 0])
    assert "%%writefile" in refused[-1]["evalue"]


def test_a_partial_and_an_id_that_the_caller_registered(tmp_path, capsys):
    run = greenroom.train(
        functools.partial(zoo.Counter, length=np.int64(4)), out=tmp_path / "a", quiet=True, **QUICK
    )
    assert (run.path, run.summary["eval_return"]) == (tmp_path / "a", 4)
    assert capsys.readouterr().out.splitlines() == run.summary["warnings"]
    gym.register("Counting-v0", "zoo:Counter", max_episode_steps=5, kwargs={"length": 9})
    assert greenroom.train("Counting-v0", out=tmp_path / "b", **QUICK).summary["eval_return"] == 5


@pytest.mark.parametrize(
    ("target", "settings", "complaint"),
    [
        (lambda: None, {}, "cannot be imported"),
        (zoo.Counter(), {}, "not an instance"),
        ("CartPole-v1", {"n_steps": 5}, "ppo.batch_steps"),
        ("CartPole-v1", {"env_args": {"table": np.zeros(3)}}, "env_args.table"),
    ],
)
def test_bad_usage_raises(target, settings, complaint, tmp_path):
    with pytest.raises(greenroom.UsageError, match=complaint):
        greenroom.train(target, out=tmp_path, **settings)


def test_a_failed_run_raises_with_the_envs_traceback(tmp_path):
    with pytest.raises(greenroom.GreenroomError, match="the licence server is down"):
        greenroom.train(zoo.Faulty, env_args={"fault": "constructor"}, out=tmp_path)


FIXTURE = FORMATS / "1"


def test_a_policy_loads_without_torch_gymnasium_or_grpc(shell):
    code = (
        f"import greenroom, sys; greenroom.load_policy({str(FIXTURE)!r}).act([0, 0, 0]);"
        "print({'torch', 'gymnasium', 'grpc', 'redis'} & set(sys.modules))"
    )
    assert shell.program(sys.executable, "-c", code).finish() == "set()\n"


def test_a_policy_takes_one_observation_or_many_and_names_a_wrong_one():
    policy, observation = greenroom.load_policy(FIXTURE, seed=0), [1.0, 0.0, 0.5]
    policy.reset()
    assert policy.act([observation] * 5) == pytest.approx(np.tile(policy.act(observation), (5, 1)), abs=1e-5)
    assert policy.act(observation, deterministic=False) != policy.act(observation, deterministic=False)
    for wrong, complaint in (([1, 2], r"shape \(3,\)"), ((observation, {}), "reset"), ([np.nan] * 3, "NaN")):
        with pytest.raises(greenroom.UsageError, match=complaint):
            policy.act(wrong)
