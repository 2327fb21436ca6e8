"""Habits of real simulators that would give wrong numbers in silence."""

import re
import socket
import sys

import pytest

from support.processes import ENDLESS, NO_EVAL, QUICK, SHORT, ZOO, alive, fussy, read_lines, sets, wait_until

APART = "each gets a process of its own"


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(("way", "draws"), [("buffer", False), ("folder", False), ("buffer", True)])
def test_instances_that_disturb_each_other_only_on_threads_get_a_process_each(shell, way, draws):
    options = sets(envs_per_actor=2, actors=1, steps=64, ppo__batch_steps=64)
    run = shell.train(*fussy("UsesAScratchBuffer", way=way, draws=draws), *options, *NO_EVAL)
    assert APART in shell.output and run["train_return"] == 10


def test_the_doctor_steps_waiting_instances_at_once(shell):
    output = shell.run("doctor", *fussy("UsesAScratchBuffer", way="buffer"))
    assert "Instances disturb each other" in words(output)


@pytest.mark.parametrize("name", ["Guess", "DrawsGlobally"])
def test_sound_instances_that_wait_share_a_process(shell, name):
    shell.train(*fussy(name, delay=0.002), *SHORT, *NO_EVAL, "--envs-per-actor", 4)
    assert "joined with 4 envs" in shell.output and APART not in shell.output
    assert "ignores the seed" not in shell.output


def test_a_file_that_instances_share_is_named_since_processes_would_not_help(shell):
    shell.train(*fussy("KeepsItsStateInAFile"), *SHORT, *NO_EVAL, status=2)
    assert "state-0.txt, so they can spoil" in shell.output and APART not in shell.output
    output = words(shell.run("doctor", *fussy("KeepsItsStateInAFile")))
    assert "state-0.txt" in output and " --shared" in output.partition("Advice")[2]
    run = shell.train(*fussy("KeepsItsStateInAFile", own=True), *SHORT, out="own")
    assert run["eval_return"] == 10 and "spoil" not in shell.output


def test_a_port_that_is_taken_brings_advice(shell):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        shell.train(*fussy("Listens", port=holder.getsockname()[1]), *SHORT, *NO_EVAL, status=1)
    assert "If another instance of the env has that port, use --shared" in shell.output


def test_one_error_in_the_trial_is_not_put_down_to_sharing(shell):
    shell.train(*fussy("LosesItsLicenceOnce"), *SHORT, *NO_EVAL, "--envs-per-actor", 2)
    assert "joined with 2 envs" in shell.output and APART not in shell.output


@pytest.mark.parametrize("options", [["--envs-per-actor", 1], ["--shared"]], ids=["own", "shared"])
def test_an_error_between_many_good_episodes_never_ends_a_run(shell, options):
    run = shell.train(*fussy("FailsToConverge"), *QUICK, "--steps", 1000, "--actors", 1, *NO_EVAL, *options)
    assert shell.output.count("failed and is restarting") > 5 and run["train_return"] == 10


def test_an_episode_that_always_ends_a_shared_env_costs_only_the_score(shell):
    scoring = sets(eval__reset_options__scored=True, eval__every_steps=10**6)
    run = shell.train(*fussy("FailsInAScore"), *SHORT, "--shared", *scoring)
    assert run["eval_return"] is None and "was cut off each time that it was played" in shell.output
    assert "eval.deterministic" not in shell.output


def test_reset_options_that_the_env_cannot_take_end_the_run_at_its_first_score(shell):
    shell.train(*fussy("TakesOnlyASeed"), *QUICK, *ENDLESS, *sets(eval__reset_options__a=1), status=2)
    assert "takes no `options`" in shell.output


def test_the_processes_of_a_vector_env_draw_apart_and_repeat_in_scores(shell, log):
    run = shell.train(*fussy("forks", log=log), *SHORT, *sets(eval__episodes=3, eval__every_steps=10**6))
    firsts = [line["draws"][1] for line in read_lines(log)]
    assert len(set(firsts)) == len(firsts) >= 3
    assert shell.score("run")["mean_return"] == run["eval_return"]


def test_what_a_constructor_draws_is_the_same_in_every_score(shell):
    run = shell.train(*fussy("DrawsItsMap"), *SHORT)
    scores = [shell.score("run", *sets(envs_per_actor=envs))["mean_return"] for envs in (1, 4)]
    assert scores == pytest.approx([run["best_eval_return"]] * 2)


def test_a_method_seed_is_called_if_reset_takes_anything(shell):
    run = shell.train(*fussy("PaysItsDraw"), *SHORT)
    assert shell.score("run")["mean_return"] == run["best_eval_return"]
    assert "ignores the seed" not in shell.output


def test_instances_that_all_play_the_same_episodes_are_named(shell):
    shell.train(*fussy("IgnoresItsSeed"), *SHORT, *NO_EVAL)
    assert "all its instances draw the same random numbers" in shell.output


@pytest.mark.parametrize("killed", [False, True])
def test_a_daemon_that_an_env_starts_is_ended(shell, log, killed):
    budget = ENDLESS if killed else ("--steps", 256)
    train = shell.start(
        "train",
        *fussy("StartsADaemon", log=log),
        *QUICK,
        *budget,
        *NO_EVAL,
        *sets(actors=1, envs_per_actor=1),
    )
    daemon = wait_until(lambda: read_lines(log))[0]["daemon"]
    train.process.kill() if killed else train.finish()
    wait_until(lambda: not alive(daemon), "the daemon's end")


def test_a_module_that_is_imported_only_in_step_is_watched(shell):
    (shell.cwd / "parts").mkdir()
    (shell.cwd / "parts" / "tariff.py").write_text("from .rates import PAY\n")
    (shell.cwd / "parts" / "rates.py").write_text("PAY = 1\n")
    (shell.cwd / "late.py").write_text(
        ZOO.read_text() + "class Late(Counter):\n"
        "    def step(self, action):\n"
        "        from parts import tariff\n"
        "        self.pay = tariff.PAY\n"
        "        return super().step(action)\n"
    )
    shell.train("late.py:Late", *SHORT, *NO_EVAL)
    (shell.cwd / "parts" / "rates.py").write_text("PAY = 20\n")
    assert shell.score("run")["mean_return"] == 60 and "parts.rates" in shell.output


@pytest.mark.parametrize(
    ("change", "named"), [("zoo.PAY = 5", ["PAY"]), ("zoo.Counter.kind = 2", ["Counter.kind"]), ("", [])]
)
def test_what_a_program_changes_in_its_envs_module_is_named(shell, change, named):
    (shell.cwd / "zoo.py").write_text(ZOO.read_text())
    (shell.cwd / "sweep.py").write_text(
        f"import greenroom, zoo\n{change}\ngreenroom.train(zoo.Counter, steps=64, eval={{'actors': 0}})\n"
    )
    output = shell.program(sys.executable, "sweep.py").finish()
    assert re.findall(r"`(\S+)` has another value in workers", output) == named


@pytest.mark.parametrize("name", ["Market", "FromARow"])
def test_it_trains_as_it_is(shell, name):
    assert shell.train(*fussy(name), *SHORT, *NO_EVAL)["status"] == "finished"


@pytest.mark.parametrize(("origin", "named"), [(1.7e9, True), (100, False)])
def test_a_number_whose_changes_its_dtype_loses_is_named(shell, origin, named):
    shell.train(*fussy("Clock", origin=origin), *SHORT, *NO_EVAL)
    assert ("float32, cannot tell apart" in shell.output) == named
