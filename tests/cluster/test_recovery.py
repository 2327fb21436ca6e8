import faults


def test_the_run_outlives_the_loss_of_each_part_and_ends_at_its_budget(cluster):
    faults.bring_up(cluster)
    run = cluster.results
    for fault in faults.FAULTS:
        before = cluster.wait_for_actors(3)
        fault(cluster)
        if fault is faults.redis:
            after = cluster.wait_for_actors(3)
            assert after["steps_lost"] == before["steps_lost"]
            assert all(actor["seconds"] > after["time"] - before["time"] for actor in after["actors"])
        run.wait_for_updates()

    # The kernel picks one process when memory runs out, and that does not end the container.
    learner = cluster.one("learner")
    resumed_at = cluster.wait_for_status(lambda _: True)["resumed_at"]
    run.wait_for_updates(2)
    kill = "import psutil; [p.kill() for p in psutil.Process(1).children()]"
    uid = cluster.read("grep ^Uid /proc/1/status", "learner").split()[1]
    assert learner.exec_run(["python", "-c", kill], user=uid).exit_code == 0
    cluster.wait_for_log("learner", "Killed by signal 9, and starting again")
    assert cluster.wait_for_actors(3)["resumed_at"] >= resumed_at > 0
    assert cluster.one("learner").attrs["RestartCount"] == learner.attrs["RestartCount"]

    (cluster.project / "hurry").touch()
    assert cluster.wait_for_end() == 0
    assert len(list(cluster.runs.iterdir())) == 1
    assert run["status"] == "finished"
    assert 60_000 <= run["env_steps"] < 60_400
    updates = run.updates()
    assert [line["update"] for line in updates] == list(range(1, run["updates"] + 1))
    rates = [line["learning_rate"] for line in updates]
    assert rates == sorted(set(rates), reverse=True)
    assert run.newest().checkpoint.tensors["adam.steps"] == 2 * run["updates"]
    assert run["eval_return"] is not None
