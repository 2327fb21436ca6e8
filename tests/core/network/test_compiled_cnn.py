"""The CNN in C and in NumPy, held to autograd, and the guards of the first."""

import copy
import functools

import numpy as np
import pytest
import torch
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from greenroom_core.network import layers
from greenroom_core.network.inputs import Image
from greenroom_core.network.native import library
from greenroom_core.network.native.cnn import NativeCnn
from greenroom_learner.networks.on_torch import compiled
from greenroom_learner.networks.on_torch.trunk import Cnn
from support.makers import seeds

sides = st.integers(7, 45)
images = st.builds(Image, st.integers(1, 4), sides, sides, st.sampled_from([1, 3, 17]), st.just(1 / 255))


def on_a_grid(image, n, seed):
    """A network, pixels and a slope. No ReLU's input is so near zero that rounding could flip it."""
    torch.manual_seed(seed)
    cnn = Cnn(image)
    with torch.no_grad():
        for layer in cnn:
            fan_in = layer.weight[0].numel()
            layer.weight.copy_(
                torch.randn_like(layer.weight).sign() * (torch.rand_like(layer.weight) < 8 / fan_in)
            )
            layer.bias.copy_(torch.randint_like(layer.bias, -2, 3) + 2.0 ** -(1 + list(cnn).index(layer)))
    pixels = 255 * torch.randint(2, (n, image.height, image.width, image.channels), dtype=torch.uint8)
    return cnn, pixels, torch.randn(n, cnn.size)


def exactly(cnn, pixels, slope):
    cnn, x = copy.deepcopy(cnn).double(), pixels.double().permute(0, 3, 1, 2) / 255
    for layer, (_, _, stride) in zip(cnn, cnn._image.layers()[0], strict=False):
        x = torch.conv2d(x, layer.weight.permute(0, 3, 1, 2), layer.bias, stride).relu()
    x = (x.permute(0, 2, 3, 1).flatten(1) @ list(cnn)[-1].weight.T + list(cnn)[-1].bias).relu()
    return [x.detach(), *torch.autograd.grad(x, list(cnn.parameters()), slope.double())]


def assert_close(found, exact):
    for ours, theirs in zip(found, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * float(theirs.abs().max()))


def arrays(cnn):
    return [each.detach().numpy() for each in cnn.parameters()]


@pytest.mark.parametrize("threads", [1, 3, 5])
def test_any_number_of_threads_gives_autograds_gradient(threads, request):
    cnn, pixels, slope = on_a_grid(Image(2, 12, 9, 1, 1 / 255), 50, 0)
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    assert compiled.suits(slope) == (library.SUPPORTED and threads < 5)
    found, exact = cnn(pixels), exactly(cnn, pixels, slope)
    assert_close([found.detach(), *torch.autograd.grad(found, list(cnn.parameters()), slope)], exact)
    assert_close([layers.cnn(cnn._image, arrays(cnn), pixels.numpy())], exact[:1])


if library.SUPPORTED:

    @settings(max_examples=25)
    @given(image=images, n=st.integers(1, 9), dtype=st.sampled_from("BHfd"), seed=seeds)
    @example(image=Image(4, 84, 84, 1, 1 / 255), n=3, dtype="B", seed=0)
    @example(image=Image(1, 140, 300, 3, 1 / 255), n=1, dtype="B", seed=0)
    @example(image=Image(1, 7, 7, 1, 1 / 255), n=270, dtype="f", seed=0)
    def test_both_passes_are_autograds_for_any_image(image, n, dtype, seed):
        cnn, pixels, slope = on_a_grid(image, n, seed)
        exact = exactly(cnn, pixels, slope)
        assume(exact[1].any())
        for wide in (True, False):
            native = NativeCnn(image, arrays(cnn), wide=wide)
            found, kept = native.forward(pixels.numpy().astype(dtype))
            assert_close([found, *native.backward(kept, slope.numpy())], exact)

    def test_a_nan_pixel_shows_in_its_own_image_and_in_the_gradient():
        cnn, pixels, slope = on_a_grid(Image(1, 9, 9, 1, 1.0), 3, 0)
        native, pixels = NativeCnn(cnn._image, arrays(cnn)), pixels.float().numpy()
        pixels[1, 4, 4] = np.nan
        found, kept = native.forward(pixels)
        assert np.isnan(found).any(1).tolist() == [False, True, False]
        assert np.isnan(native.backward(kept, slope.numpy())[0]).any()

    def test_a_wrong_size_never_reaches_the_compiled_code():
        cnn, pixels, slope = on_a_grid(image := Image(1, 9, 9, 1, 1.0), 3, 0)
        parameters, pixels, slope = arrays(cnn), pixels.numpy(), slope.numpy()
        native = NativeCnn(image, parameters)
        kept, (nothing, none_kept) = native.forward(pixels)[1], native.forward(pixels[:0])
        assert nothing.shape == (0, cnn.size)
        for call in (
            lambda: NativeCnn(image, parameters[:-2]),
            lambda: NativeCnn(image, [parameters[0][1:], *parameters[1:]]),
            lambda: NativeCnn(Image(1, 19, 9, 1, 1.0), parameters),
            lambda: native.forward(pixels[:, 1:]),
            lambda: native.backward(kept, slope[1:]),
            lambda: native.backward([each[1:] for each in kept[:2]] + kept[2:], slope),
            lambda: native.backward(none_kept, nothing),
        ):
            with pytest.raises(ValueError):
                call()
