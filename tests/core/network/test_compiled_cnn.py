"""The CNN in C, held to autograd, and its guards."""

import functools
import math

import numpy as np
import pytest
import torch
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from greenroom_core.network.description import Cnn
from greenroom_core.network.inputs import Image
from greenroom_core.network.native.cnn import NativeCnn
from greenroom_core.network.native.winograd import WinogradLayer
from greenroom_learner.networks.on_torch import compiled, trunk
from support.compiled import require_c
from support.makers import seeds

sides = st.integers(7, 45)
images = st.builds(Image, st.integers(1, 4), sides, sides, st.sampled_from([1, 3, 17]), st.just(1 / 255))


@pytest.fixture(autouse=True)
def compiled_code():
    require_c()


def exact_case(image, n, seed):
    """A CNN, its parameters, pixels and a slope. No ReLU's input is so near 0 that rounding could flip it."""
    torch.manual_seed(seed)
    cnn, parameters = Cnn.of("cnn", image), {}
    for i, layer in enumerate(cnn.layers):
        kept = torch.rand(layer.shape) < 8 / math.prod(layer.shape[1:])
        parameters[layer.weight] = torch.randn(layer.shape).sign() * kept
        parameters[layer.bias] = torch.randint(-2, 3, layer.shape[:1]) + 2.0 ** -(1 + i)
    pixels = 255 * torch.randint(2, (n, image.height, image.width, image.channels), dtype=torch.uint8)
    return cnn, parameters, pixels, torch.randn(n, cnn.dense.shape[0])


def exactly(cnn, parameters, pixels, slope):
    parameters = {name: each.double().requires_grad_() for name, each in parameters.items()}
    x = pixels.double().permute(0, 3, 1, 2) / 255
    for layer in cnn.convolutions:
        weight, bias = layer.read(parameters)
        x = torch.conv2d(x, weight.permute(0, 3, 1, 2), bias, layer.stride).relu()
    weight, bias = cnn.dense.read(parameters)
    x = (x.permute(0, 2, 3, 1).flatten(1) @ weight.T + bias).relu()
    return [x.detach(), *torch.autograd.grad(x, list(parameters.values()), slope.double())]


def assert_close(found, exact):
    for ours, theirs in zip(found, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * float(theirs.abs().max()))


def arrays(parameters):
    return {name: each.numpy() for name, each in parameters.items()}


@pytest.mark.parametrize("threads", [1, 3, 5])
def test_any_number_of_threads_gives_autograds_gradient(threads, request):
    cnn, parameters, pixels, slope = exact_case(Image(2, 12, 9, 1, 1 / 255), 50, 0)
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    assert compiled.suits(slope) == (threads < 5)
    exact = exactly(cnn, parameters, pixels, slope)
    found = trunk.cnn(cnn, {name: each.requires_grad_() for name, each in parameters.items()}, pixels)
    assert_close([found.detach(), *torch.autograd.grad(found, list(parameters.values()), slope)], exact)


@settings(max_examples=25)
@given(image=images, n=st.integers(1, 9), dtype=st.sampled_from("BHfd"), seed=seeds)
@example(image=Image(4, 84, 84, 1, 1 / 255), n=3, dtype="B", seed=0)
@example(image=Image(1, 140, 300, 3, 1 / 255), n=1, dtype="B", seed=0)
@example(image=Image(1, 7, 7, 1, 1 / 255), n=270, dtype="f", seed=0)
def test_both_passes_are_autograds_for_any_image(image, n, dtype, seed):
    cnn, parameters, pixels, slope = exact_case(image, n, seed)
    exact = exactly(cnn, parameters, pixels, slope)
    assume(exact[1].any())
    for wide in (True, False):
        native = NativeCnn(cnn, arrays(parameters), wide=wide)
        found, kept = native.forward(pixels.numpy().astype(dtype))
        assert_close([found, *native.backward(kept, slope.numpy())], exact)


@settings(max_examples=40)
@given(
    st.sampled_from([2, 3]), st.integers(1, 3), st.sampled_from([16, 48]), sides, sides, st.booleans(), seeds
)
def test_winograds_method_is_a_convolution_for_any_weights(reach, stride, filters, height, width, wide, seed):
    torch.manual_seed(seed)
    inputs = (height + 2, width + 2, 16)
    x, weight = torch.randn(2, *inputs), torch.randn(filters, reach * stride, reach * stride, 16)
    bias = torch.randn(filters)
    layer = WinogradLayer(inputs, stride, weight.numpy(), bias.numpy(), wide)
    y, at_x = layer.forward(x.numpy()), np.zeros(x.shape, "f4")
    slope = torch.randn(y.shape)
    at_weight, at_bias = layer.backward(x.numpy(), y, slope.numpy(), at_x)

    given = [each.double().requires_grad_() for each in (x, weight, bias)]
    exact = torch.conv2d(*(each.permute(0, 3, 1, 2) for each in given[:2]), given[2], stride).permute(
        0, 2, 3, 1
    )
    gradients = torch.autograd.grad(exact, given, slope.double() * torch.from_numpy(y > 0))
    assert_close([y, at_x, at_weight, at_bias], [exact.detach().relu(), *gradients])


def test_a_nan_pixel_shows_in_its_own_image_and_in_the_gradient():
    cnn, parameters, pixels, slope = exact_case(Image(1, 9, 9, 1, 1.0), 3, 0)
    native, pixels = NativeCnn(cnn, arrays(parameters)), pixels.float().numpy()
    pixels[1, 4, 4] = np.nan
    found, kept = native.forward(pixels)
    assert np.isnan(found).any(1).tolist() == [False, True, False]
    assert np.isnan(native.backward(kept, slope.numpy())[0]).any()


def test_a_wrong_size_never_reaches_the_compiled_code():
    cnn, parameters, pixels, slope = exact_case(Image(1, 9, 9, 1, 1.0), 3, 0)
    parameters, pixels, slope = arrays(parameters), pixels.numpy(), slope.numpy()
    native = NativeCnn(cnn, parameters)
    kept, (nothing, none_kept) = native.forward(pixels)[1], native.forward(pixels[:0])
    assert nothing.shape == (0, 128)
    for call in (
        lambda: NativeCnn(cnn, parameters | {"cnn.2.bias": parameters["cnn.2.bias"][1:]}),
        lambda: NativeCnn(cnn, parameters | {"cnn.0.weight": parameters["cnn.0.weight"][1:]}),
        lambda: NativeCnn(Cnn.of("cnn", Image(1, 19, 9, 1, 1.0)), parameters),
        lambda: native.forward(pixels[:, 1:]),
        lambda: native.backward(kept, slope[1:]),
        lambda: native.backward([each[1:] for each in kept[:2]] + kept[2:], slope),
        lambda: native.backward(none_kept, nothing),
    ):
        with pytest.raises(ValueError):
            call()
