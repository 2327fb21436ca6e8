"""The trainable MLP in C and in NumPy, held to autograd, and the guards of the first."""

import itertools
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from greenroom_core.network.description import Mlp
from greenroom_core.network.native import library
from greenroom_core.network.native.mlp import NativeMlp
from greenroom_learner.algorithms.ppo.on_numpy import compiled_losses
from greenroom_learner.networks.on_numpy.mlp import NumpyMlp
from support.compiled import require_c
from support.makers import seeds


def in_c(widths, activation, flat, *, wide=True):
    require_c()
    return NativeMlp(Mlp.of("mlp", widths, activation), flat, wide=wide)


def in_c_without_avx512(widths, activation, flat):
    return in_c(widths, activation, flat, wide=False)


def in_numpy(widths, activation, flat):
    return NumpyMlp(Mlp.of("mlp", widths, activation), flat)


def parameters(widths, rng):
    pairs = itertools.pairwise(widths)
    return np.concatenate([rng.normal(0, i**-0.5, (i + 1) * o) for i, o in pairs], dtype="f4")


@pytest.mark.parametrize("kind", [in_numpy, in_c, in_c_without_avx512])
@given(
    widths=st.lists(st.integers(1, 70), min_size=2, max_size=5),
    activation=st.sampled_from(["tanh", "relu"]),
    n=st.integers(1, 20) | st.integers(180, 400),
    seed=seeds,
)
@example(widths=[300, 256, 256, 3], activation="tanh", n=193, seed=0)
def test_both_passes_are_autograds_for_any_sizes(kind, widths, activation, n, seed):
    rng = np.random.default_rng(seed)
    flat, features = parameters(widths, rng), rng.normal(size=(n + 3, widths[0])).astype("f4")
    rows, slope = rng.integers(n + 3, size=n), rng.normal(size=(widths[-1], n)).astype("f4")
    mlp, found = kind(widths, activation, flat), np.full_like(flat, np.nan)
    seen = []
    mlp.gradient(features, rows, lambda outputs: seen.append(outputs.copy()) or slope, found)

    exact, x = torch.tensor(flat, dtype=float, requires_grad=True), torch.tensor(features[rows], dtype=float)
    for i, (weight, bias) in enumerate(Mlp.of("mlp", widths, activation).views(exact)):
        x = (getattr(x, activation)() if i else x) @ weight.T + bias
    x.backward(torch.tensor(slope.T))
    for each in (*seen, mlp.outputs(features)[:, rows]):
        np.testing.assert_allclose(each, x.detach().T, atol=2e-5)
    np.testing.assert_allclose(found, exact.grad, atol=2e-5 * n)


@pytest.mark.parametrize("kind", [in_c, in_c_without_avx512])
def test_tanh_is_right_everywhere_and_keeps_nan(kind):
    x = np.array([*np.linspace(-12, 12, 100_001), -np.inf, np.inf, -1e30, 1e30, np.nan], "f4")
    alone = kind([1, 1, 1], "tanh", np.array([1, 0, 1, 0], "f4"))
    np.testing.assert_allclose(alone.outputs(x[:, None])[0], np.tanh(x.astype(float)), atol=3e-7, rtol=0)


def test_any_layout_of_the_features_serves():
    rng = np.random.default_rng(0)
    mlp, features = in_c([3, 8, 2], "tanh", parameters([3, 8, 2], rng)), rng.normal(size=(5, 3))
    plain = features.astype("f4")
    for odd in (features, np.asfortranarray(plain), np.frombuffer(plain.tobytes(), "f4").reshape(5, 3)):
        np.testing.assert_equal(mlp.outputs(odd), mlp.outputs(plain))
    assert mlp.outputs(plain[:0]).shape == (2, 0)


def test_a_wrong_size_never_reaches_the_compiled_code():
    flat, features, rows = np.zeros(50, "f4"), np.zeros((9, 3), "f4"), np.arange(9)
    mlp = in_c([3, 8, 2], "tanh", flat)
    critic, targets, sums = in_c([3, 8, 1], "tanh", flat[:41]), np.zeros(9, "f4"), np.zeros(4)
    of_critic = compiled_losses.of_critic(targets, 1, sums)
    critic.gradient(features, rows, of_critic, flat[:41])

    def of_policy(choices=(2,), log_std=None, columns=3, banned=None, at_log_std=None):
        given = np.array(choices), log_std, np.zeros((9, columns), "f4"), banned
        return compiled_losses.PolicyLoss(*given, clip=0.2, entropy=0, largest_log_ratio=20)(
            1, at_log_std, sums
        )

    mlp.gradient(features, rows, of_policy(), flat)
    for call in (
        lambda: in_c([3, 8, 2], "tanh", flat[1:]),
        lambda: mlp.outputs(features[:, :2]),
        lambda: mlp.gradient(features, rows + 1, of_policy(), flat),
        lambda: mlp.gradient(features, rows - 1, of_policy(), flat),
        lambda: mlp.gradient(features[1:], rows[:2], of_policy(), flat),
        lambda: mlp.gradient(features, rows, lambda outputs: outputs[:1], flat),
        lambda: mlp.gradient(features, rows, of_critic, flat),
        lambda: mlp.gradient(features, rows, of_policy(), flat.astype(float)),
        lambda: mlp.gradient(features, rows, of_policy(), np.zeros(100, "f4")[::2]),
        lambda: mlp.gradient(features, rows, of_policy(choices=(3,)), flat),
        lambda: compiled_losses.of_critic(targets, 1, sums.astype("f4")),
        lambda: of_policy(columns=4),
        lambda: of_policy(choices=(3, -1), columns=4),
        lambda: of_policy(banned=np.zeros((8, 2), bool)),
        lambda: of_policy(choices=(), log_std=np.zeros(1, "f4")),
    ):
        with pytest.raises((ValueError, IndexError, TypeError)):
            call()


@pytest.mark.parametrize("name", ["mlp.c", "loops.h"])
def test_without_a_compiler_or_after_a_change_of_the_source_nothing_is_loaded(tmp_path, name):
    require_c()
    shutil.copytree(library.FOLDER, tmp_path, dirs_exist_ok=True)
    with (tmp_path / name).open("a") as source:
        source.write("\n")
    done = subprocess.run(
        [sys.executable, "-c", "import library; print(library.build(), library.load())"],
        cwd=tmp_path,
        env={"CC": "no-such-compiler"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "None None\n" and "will train in NumPy" in done.stderr
