"""What docs/reference/env-contract.md promises an env."""

import shutil
import signal
import tomllib

import pytest

from support.processes import (
    ENDLESS,
    FUSSY,
    NO_EVAL,
    QUICK,
    SHORT,
    ZOO,
    fussy,
    module_of,
    read_lines,
    sets,
    wait_until,
    zoo,
)

APART = "each gets a process of its own"


@pytest.mark.parametrize("env", [("Valve", {}), ("Valve", {"delay": 0.01}), ("valves", {})], ids=str)
def test_a_score_sends_only_the_policys_actions(shell, log, env):
    shell.train(*fussy(env[0], log=log, **env[1]), *SHORT, *NO_EVAL)
    log.unlink()
    shell.score("run", "--episodes", 7)
    assert len({line["action"] for line in read_lines(log)}) == 1


def test_a_quick_score_takes_one_instance_and_no_step_besides_its_episodes(shell, log):
    shell.train(*fussy("Valve", log=log), *SHORT, *NO_EVAL)
    log.unlink()
    shell.score("run", "--episodes", 2)
    assert len(read_lines(log)) == 20


def test_an_actor_sends_no_action_before_it_has_the_policy(shell, log):
    shell.train(*fussy("Valve", log=log), *SHORT, *NO_EVAL, *sets(model__action_range=[0.4, 0.5]))
    assert "joined with 16 envs" in shell.output
    actions = [line["action"] for line in read_lines(log)]
    assert len(actions) >= 600 and 0.4 <= min(actions) < max(actions) <= 0.5


@pytest.mark.parametrize("way", ["shown", "hidden", "noisy", "hangs", "crashes"])
def test_instances_that_disturb_each_other_get_a_process_each(shell, log, way):
    env = fussy("SharedClock", way=way, log=log)
    run = shell.train(*env, *SHORT, "--envs-per-actor", 2, *sets(eval__episodes=3))
    assert APART in shell.output
    assert {line["train_return"] for line in run.updates()} == {run["eval_return"]} == {40}
    assert tomllib.loads(run.config.read_text())["one_per_process"] is True
    assert shell.score("run")["mean_return"] == 40 and APART not in shell.output


def test_the_setting_gives_each_instance_a_process_with_no_trial(shell, log):
    env = fussy("SharedClock", way="crashes", log=log)
    train = shell.start(
        "train", *env, *QUICK, *ENDLESS, *NO_EVAL, *sets(actors=1, envs_per_actor=3, one_per_process=True)
    )
    wait_until(lambda: len({line["pid"] for line in read_lines(log)}) >= 3, "episodes in three processes")
    assert APART not in train.output and "failed" not in train.output


@pytest.mark.parametrize("name", ["Guess", "Unseeded", "DrawsGlobally"])
def test_instances_that_only_differ_share_a_process(shell, name):
    shell.train(*fussy(name), *SHORT, *NO_EVAL, "--envs-per-actor", 4)
    assert "joined with 4 envs" in shell.output and APART not in shell.output


@pytest.mark.parametrize("way", ["shown", "hangs"])
def test_the_doctor_finds_instances_that_disturb_each_other(shell, way):
    output = " ".join(shell.run("doctor", *fussy("SharedClock", way=way)).split())
    assert output.index("random actions") < output.index("Instances disturb each other")
    assert "--envs-per-actor 1 " in output and "--set one_per_process=true" in output


def test_later_commands_run_a_shared_env_as_its_run_did(shell, log):
    shell.train(*fussy("SharedClock", way="crashes", log=log), "--shared", *SHORT, *sets(eval__episodes=1))
    log.unlink()
    assert shell.score("run", "--episodes", 5, *sets(envs_per_actor=5))["mean_return"] == 40
    assert len({(line["pid"], line["instance"]) for line in read_lines(log)}) == 1
    shell.train(*fussy("SharedClock"), "--init-from", "run", *SHORT, *NO_EVAL, out="next")
    assert "one simulator" in shell.output


def test_a_score_restarts_an_env_as_often_as_its_run_did(shell):
    options = sets(simulator__restart_every=2, ppo__batch_steps=20, steps=20)
    shell.train(*fussy("WearsOut"), "--shared", *options, *NO_EVAL)
    assert shell.score("run", "--episodes", 5)["mean_return"] == 10


@pytest.mark.parametrize("delay", [0, 0.003])
def test_global_generators_repeat_in_scores_and_differ_between_actors(shell, log, delay):
    env = fussy("DrawsGlobally", log=log, delay=delay)
    train = shell.start(
        "train", *env, *QUICK, *ENDLESS, *NO_EVAL, *sets(actors=3, envs_per_actor=1), "--out", "run"
    )
    wait_until(lambda: len(read_lines(log)) == 3 and shell.results().saved_steps(), "three actors' draws")
    train.process.terminate()
    train.finish(143)
    assert len({draw for line in read_lines(log) for draw in line["draws"]}) == 6
    first, again, other = (
        shell.score("run", "--seed", seed, *sets(envs_per_actor="auto"))["mean_return"] for seed in (5, 5, 6)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("waits_from", "options"),
    [(0, []), (400, []), (0, sets(stepping="independent")), (0, ["--shared"])],
    ids=str,
)
def test_an_env_is_built_stepped_and_closed_on_one_thread(shell, log, waits_from, options):
    env = fussy("HasADatabase", log=log, waits_from=waits_from)
    shell.train(*env, *QUICK, "--steps", 2000 + 4 * waits_from, *sets(actors=1, envs_per_actor=4), *options)
    assert "thread" not in shell.output.replace("1 thread", "") and "failed" not in shell.output
    assert any(not line["main"] and line["steps"] > 50 for line in read_lines(log)) == (
        "--shared" not in options
    )


@pytest.mark.parametrize("stepping", ["auto", "independent"])
def test_an_env_that_waits_and_needs_the_main_thread_gets_processes(shell, log, stepping):
    shell.train(*fussy("SetsAnAlarm", log=log), *SHORT, *NO_EVAL, *sets(envs_per_actor=2, stepping=stepping))
    assert APART in shell.output and "signal only works in main thread" in shell.output


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["own", "shared"])
def test_an_envs_helpers_start_and_end_as_they_would_without_us(shell, log, options):
    shell.train(*fussy("StartsHelpers", log=log), *SHORT, *NO_EVAL, "--envs-per-actor", 1, *options)
    assert {tuple(line["statuses"]) for line in read_lines(log)} == {(-signal.SIGTERM,) * 2}
    assert "failed" not in shell.output


@pytest.fixture
def project(shell):
    (folder := shell.cwd / "project").mkdir()
    (folder / "my_env.py").write_text(FUSSY.read_text())
    shutil.copy(ZOO, folder)
    (folder / "pay.txt").write_text("2")
    shell.run("train", "my_env.py:ReadsItsPay", *SHORT, "--out", "runs/one", cwd=folder)
    return folder


def double_the_pay(file):
    file.write_text(file.read_text().replace("return self.pay", "return 2 * self.pay"))


def test_relative_paths_mean_what_they_meant_in_training_unless_they_are_typed_now(shell, project):
    (shell.cwd / "pay.txt").write_text("3")
    assert shell.score("project/runs/one")["mean_return"] == 20
    assert shell.score("project/runs/one", "--env-arg", "path=pay.txt")["mean_return"] == 30
    wrapper = 'wrappers=[{name="my_env.py:TimesAFile", path="pay.txt"}]'
    assert shell.score("project/runs/one", "--set", wrapper)["mean_return"] == 60
    assert "No such file" in shell.run("eval", "project/runs/one", "--env-arg", "path=./zoo.py", status=1)
    run = shell.train("--resume", "--steps", 1500, out="project/runs/one")
    assert run["train_return"] == run["eval_return"] == 20
    shutil.copytree(run.path, shell.cwd / "backup" / "runs" / "one")
    assert shell.score("backup/runs/one")["mean_return"] == 20


def test_a_copied_project_runs_its_own_env_and_says_so(shell, project):
    copy = shutil.copytree(project, shell.cwd / "copy")
    double_the_pay(copy / "my_env.py")
    (copy / "pay.txt").write_text("5")
    found = shell.score("runs/one", cwd=copy)
    assert (found["mean_return"], found["env_file"]) == (100, str(copy / "my_env.py"))
    assert f"loaded from {copy / 'my_env.py'}" in shell.output and "env has changed" in shell.output
    assert shell.score("runs/one", cwd=project)["mean_return"] == 20 and "changed" not in shell.output


def test_a_resume_says_that_the_env_has_changed_and_keeps_the_old_best(shell, project):
    double_the_pay(project / "my_env.py")
    (project / "pay.txt").write_text("0.5")
    run = shell.train("--resume", "--steps", 1500, out="project/runs/one")
    assert "The env has changed since" in shell.output and run["best_eval_return"] == 10
    (kept,) = run.checkpoints.glob("best-until-*")
    assert run.load(kept).checkpoint.eval_return == 20


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["own", "shared"])
def test_scores_of_an_env_that_is_edited_during_a_run_are_not_compared(shell, project, options):
    command = ("train", "my_env.py:ReadsItsPay", *QUICK, *ENDLESS, *sets(eval__share=0.5, eval__episodes=1))
    train, run = shell.start(*command, *options, "--out", "live", cwd=project), shell.results("project/live")
    wait_until(run.best.exists)
    double_the_pay(project / "my_env.py")
    module = "launched_instance" if options else "worker"
    with_the_env = [each for each in train.descendants() if module_of(each).endswith(module)]
    assert with_the_env
    for process in with_the_env:
        process.kill()
    train.wait_for("The env has changed, in my_env, so `best` starts afresh")
    (kept,) = run.checkpoints.glob("best-until-*")
    assert run.load(kept).checkpoint.eval_return == 20


def test_each_file_is_a_module_of_its_own(shell):
    (shell.cwd / "my-env.py").write_text("import sys\nfrom zoo import Counter\nME = sys.modules[__name__]\n")
    wrapper = (
        "import sys, gymnasium\nME = sys.modules[__name__]\n"
        "def wrap(env):\n"
        "    modules = [each for each in list(sys.modules.values()) if type(each) is type(sys)]\n"
        "    assert sum(vars(each).get('ME') is each for each in modules) == 3\n"
        "    return env\n"
    )
    (shell.cwd / "other").mkdir()
    for name in ("my-wrap.py", "other/my-wrap.py"):
        (shell.cwd / name).write_text(wrapper)
    shutil.copy(ZOO, shell.cwd)
    shell.train("my-env.py:Counter", *SHORT, *sets(wrappers=["my-wrap.py:wrap", "other/my-wrap.py:wrap"]))


@pytest.mark.parametrize("way", ["next", "final_obs", "final_observation"])
def test_a_vector_envs_mode_is_found_out_and_its_one_number_is_logged(shell, way):
    run = shell.train(*fussy("Homemade", way=way), *SHORT, *sets(log_info=["wind"]))
    assert {(line["train_return"], line["reward_per_step"]) for line in run.updates()} == {(3, 1)}
    assert run.updates()[-1]["info"] == {"wind": 7} and run["eval_return"] == 3
    assert ("taken to reset an env in the next step" in shell.output) == (way == "next")


def test_a_vector_envs_mode_is_asked_for_if_it_cannot_be_found(shell):
    shell.train(*fussy("Homemade", way="hidden"), *SHORT, status=2)
    assert 'metadata = {"autoreset_mode"' in shell.output


def test_an_index_is_not_given_out_while_its_holder_may_be_alive(shell, log):
    learner = shell.learner(*zoo("Witness", log=log), *QUICK, *ENDLESS, *NO_EVAL, "--envs-per-actor", 2)

    def join():
        before = len(read_lines(log, event="built"))
        actor = shell.start("actor", "--learner", learner.address)
        wait_until(lambda: len(read_lines(log, event="built")) >= before + 2, "two more envs")
        return actor, {line["index"] for line in read_lines(log, event="built")[before:]}

    silent, indices = join()
    learner.wait_for("joined with 2 envs")
    for process in (frozen := [silent.process, *silent.descendants()]):
        process.send_signal(signal.SIGSTOP)
    learner.wait_for(r"left, having sent")
    leaving, others = join()
    assert (indices, others) == ({0, 1}, {2, 3})
    leaving.process.terminate()
    leaving.finish(143)
    assert join()[1] == {2, 3}
    for process in frozen:
        process.send_signal(signal.SIGCONT)
    silent.wait_for(r"(?s)Joined.*Joined")
    assert "builds its envs again" not in silent.output
