import contextlib
import signal
import sys
import time

import av
import numpy as np
import pytest

import drawing
import exotic
from greenroom._commands.play import play
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_actor.video import pictures, video_files
from greenroom_actor.video.filmed_env import FilmedEnv
from greenroom_actor.video.playback import Closed, record
from greenroom_core.base.errors import UsageError
from greenroom_core.envs.maker import EnvMaker
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol.messages import EnvRecipe, Evaluate, Wrapper
from greenroom_core.spaces.kinds import Discrete
from greenroom_core.supervision.activity import Activity
from support import untrained
from support.makers import architecture, box, image
from support.pools import build_pool, score
from support.processes import ROOT, read_json, wait_until

TESTS, ENVS = ROOT / "tests", str(ROOT / "tests" / "envs")
LAMP = f"{ENVS}/drawing.py:Lamp"
COUNTER = architecture(box(1), Discrete(2))


def frames(path):
    with av.open(path) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def steps_shown(path):
    return np.rint(frames(path)[..., 0].mean(axis=(1, 2)) / 40).tolist()


def film(path, recipe, episodes=1, max_steps=100):
    """The video's score, and how an evaluator scores the same policy."""
    request = EnvRequest(recipe, [ENVS], 1, exact=True, scoring=True, connect_seconds=5)
    task = Evaluate(0, episodes, 5, True, max_steps, "")
    with contextlib.closing(build_pool(request, Activity())) as pool:
        design = architecture(pool.spaces.observation, pool.spaces.action, memory="lstm")
        policy = ActingPolicy(design, untrained.tensors(design, np.random.default_rng(0)))
        scored = score(pool, policy, task)
    with contextlib.closing(FilmedEnv(request, design, Activity(), lambda: time.sleep(0.02))) as filmed:
        return record(path, filmed, policy, task, lambda: None), scored


@pytest.mark.parametrize(
    ("recipe", "shown"),
    [
        (EnvRecipe("drawing:Lamp", "render_mode = 'human'"), [0, 1, 2, 3]),
        (EnvRecipe("drawing:Lamp", "", 2, (Wrapper("exotic:Scaled"),)), [0, 1, 2]),
        (EnvRecipe("drawing:bare"), [0, 1, 2, 3]),
        (EnvRecipe("drawing:for_humans"), [0, 1, 2, 3]),
        (EnvRecipe("drawing:passing_on"), [0, 1, 2, 3]),
        (EnvRecipe("drawing:passing_on_in_vain"), [0, 1, 2, 3]),
        *(
            (EnvRecipe("drawing:vector", f"mode = '{mode}'"), [0, 1, 2])
            for mode in ("NEXT_STEP", "SAME_STEP")
        ),
    ],
)
def test_every_step_is_shown(tmp_path, recipe, shown):
    found, _ = film(tmp_path / "a.mp4", recipe, episodes=2)
    assert steps_shown(tmp_path / "a.mp4") == 2 * shown
    assert found.returns.tolist() == [20 if recipe.wrappers else 3] * 2


def test_a_world_is_shown_until_it_is_over(tmp_path):
    found, _ = film(tmp_path / "a.gif", EnvRecipe("drawing:Race"))
    assert steps_shown(tmp_path / "a.gif") == [0, 1, 2, 3, 4, 5]
    assert found.lengths.tolist() == [5]


@pytest.mark.parametrize("name", ["exotic:Puzzle", "drawing:Catch-v0"])
def test_an_env_that_cannot_render_shows_its_image_in_the_evaluators_episodes(tmp_path, name):
    found, scored = film(tmp_path / "a.gif", EnvRecipe(name), episodes=3)
    assert found.returns.tolist() == scored.returns.tolist()
    seen = exotic.Puzzle().reset(seed=5)[0]["eye"] if "Puzzle" in name else exotic.Catch().reset(seed=5)[0]
    shown, zoom = frames(tmp_path / "a.gif"), 200 // len(seen)
    assert len(shown) == found.lengths.sum()
    assert (shown[0] == seen.repeat(zoom, 0).repeat(zoom, 1)).all()


def test_atari_shows_the_colour_screen_of_the_game_that_is_played():
    env = EnvMaker(EnvRecipe("ALE/Breakout-v5", atari_frames=True), [], pictures=True).make(0)
    env.reset(seed=3)
    for action in np.random.default_rng(0).integers(4, size=100):  # Sticky actions would part the two.
        seen, screen = env.step(action)[0][-1], env.render()
        paddle, real_paddle = np.median(seen[76, 5:-5].nonzero()), np.median(screen[191, 10:-10, 0].nonzero())
        assert paddle / 74 == pytest.approx(real_paddle / 140, abs=0.02)
    assert screen.shape == (210, 160, 3)
    assert screen[60, 10:150].max(axis=0).tolist() == [200, 72, 72]
    env.close()


def test_a_hosted_simulator_is_shown(shell):
    handle = shell.host(LAMP, "--env-arg", "render_mode=rgb_array").handle
    for wrappers in ((), (Wrapper("exotic:Scaled"),)):
        film(shell.cwd / "a.mp4", EnvRecipe(handle, wrappers=wrappers), episodes=2)
        assert steps_shown(shell.cwd / "a.mp4") == [0, 1, 2, 3] * 2


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("zoo:Counter", "nothing to show: zoo:Counter renders no picture"),
        ("drawing:Broken", "(?s)cannot render here.*in render.*no OpenGL"),
    ],
)
def test_a_failure_is_named_and_leaves_the_old_file(tmp_path, name, complaint):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(UsageError, match=complaint):
        film(tmp_path / "a.mp4", EnvRecipe(name))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "size", "count"), [("a.mp4", (102, 204), 100), ("a.GIF", (101, 203), 50)])
def test_a_video_keeps_its_first_size_and_the_envs_pace(tmp_path, name, size, count):
    with video_files.writing(tmp_path / name, 100) as add:
        for step in range(100):
            add(drawing.glow(step)[step:])
    assert frames(tmp_path / name).shape == (count, *size, 3)
    with av.open(tmp_path / name) as file:
        assert file.duration / av.time_base == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "frame",
    [
        np.ones((5, 6)),
        np.full((5, 6, 4), 255, np.uint8),
        np.full((3, 5, 6), 255.0),
        [np.zeros((5, 6, 3)), np.ones((5, 6, 3), bool)],
    ],
)
def test_any_form_of_frame_is_a_picture(frame):
    np.testing.assert_array_equal(pictures.rendered(frame), np.full((5, 6, 3), 255, np.uint8), strict=True)


def test_a_stack_shows_its_newest_frame_and_a_table_nothing():
    stack = np.arange(4, dtype=np.uint8)[:, None, None].repeat(8, 1).repeat(9, 2)
    assert pictures.observed(image(4, 8, 9), ())(stack).tolist() == np.full((8, 9, 3), 3).tolist()
    assert pictures.observed(box(30, 8), ()) is None
    assert pictures.rendered("text") is pictures.rendered(None) is None


def test_the_command_records_without_a_display_and_caps_an_episode(shell):
    options = ("--episodes", 2, "--set", "eval.max_steps=5", "--env-arg", "g=9.0", "--json")
    headless = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
    output = shell.run("play", f"{TESTS}/formats/1", "--video", "a.mp4", *options, env=headless)
    warning, result = output.splitlines()
    assert "2 of 2 episodes reached the cap of 5 steps" in warning
    assert read_json(result).items() >= {"episodes": 2, "mean_length": 5, "video": "a.mp4"}.items()
    shown = frames(shell.cwd / "a.mp4")
    assert shown.shape == (12, 500, 500, 3)
    assert (shown[0] != shown[5]).any()


def test_ctrl_c_leaves_the_old_file(shell):
    untrained.run(shell.cwd / "run", COUNTER, env=LAMP, env_args={"length": -1, "delay": 0.01})
    (shell.cwd / "a.gif").write_text("old")
    command = shell.start("play", "run", "--video", "a.gif")
    wait_until(video_files.draft_of(shell.cwd / "a.gif").exists)
    command.process.send_signal(signal.SIGINT)
    assert command.finish(130) == "Interrupted, so the unfinished video was dropped.\n"
    assert [path.read_text() for path in shell.cwd.glob("*a.gif*")] == ["old"]


def test_without_a_display_it_says_to_record(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    with pytest.raises(UsageError, match=r"no display.*--video"):
        play(f"{TESTS}/formats/1", None, {"eval": {}}, None)


@pytest.mark.parametrize(
    ("name", "missing", "complaint"),
    [("a.avi", "", r"\.mp4 or \.gif"), ("no/a.mp4", "", "no folder"), ("a.mp4", "av", "extra `video`")],
)
def test_a_mistake_is_named_before_the_env_is_built(tmp_path, monkeypatch, name, missing, complaint):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(UsageError, match=complaint):
        play(f"{TESTS}/formats/1", None, {"eval": {"env": "Nothing-v0"}}, str(tmp_path / name))


def test_the_window_shows_a_picture_until_it_is_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    from greenroom_actor.video.window import Window

    pygame.display.init()
    with contextlib.closing(Window("title", 1000, lambda: None)) as window:
        window.show(drawing.glow(2))
        shown = pygame.surfarray.array3d(window._window.get_surface())
        assert shown.shape == (406, 202, 3)
        assert (shown == (80, 100, 0)).all()
        window.handle_events()
        pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE))
        with pytest.raises(Closed):
            window.handle_events()
    pygame.display.quit()
