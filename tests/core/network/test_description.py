import numpy as np

from greenroom_core.network.description import describe
from greenroom_core.spaces.kinds import DictSpace, Discrete, TupleSpace
from support.makers import architecture, box, image


def test_the_tensors_of_a_network_with_every_part_by_hand():
    """The order is that of the flat buffer. An 8 x 9 image gives maps of 6 x 7, and then of 2 x 3."""
    observation = DictSpace.of({"eye": image(8, 9, 3), "n": Discrete(4)})
    network = describe(architecture(observation, TupleSpace((box(2), Discrete(3))), (7,), memory="gru"))
    assert list(network.acting_shapes.items()) == [
        ("encoder.0.0.weight", (16, 3, 3, 3)),
        ("encoder.0.0.bias", (16,)),
        ("encoder.0.1.weight", (32, 3, 3, 16)),
        ("encoder.0.1.bias", (32,)),
        ("encoder.0.2.weight", (128, 2 * 3 * 32)),
        ("encoder.0.2.bias", (128,)),
        ("memory.weight_ih_l0", (3 * 5, 128 + 4)),
        ("memory.weight_hh_l0", (3 * 5, 5)),
        ("memory.bias_ih_l0", (3 * 5,)),
        ("memory.bias_hh_l0", (3 * 5,)),
        ("policy.log_std", (2,)),
        ("policy.0.weight", (7, 5 + 128 + 4)),
        ("policy.0.bias", (7,)),
        ("policy.1.weight", (3 + 2, 7)),
        ("policy.1.bias", (3 + 2,)),
    ]
    assert network.critic.widths == (5 + 128 + 4, 7, 1)
    assert [layer.gain for layer in network.policy.layers] == [np.sqrt(2), 0.01]


def test_an_atari_frame_gets_the_nature_cnn_and_a_large_picture_more_layers():
    atari, large = (
        describe(architecture(each, Discrete(2))).cnns[0] for each in (image(4, 84, 84), image(1080, 1920, 3))
    )
    assert [(layer.shape, layer.stride) for layer in atari.convolutions] == [
        ((32, 8, 8, 4), 4),
        ((64, 4, 4, 32), 2),
        ((64, 3, 3, 64), 1),
    ]
    assert atari.dense.shape == (512, 3136)
    assert large.dense.shape[1] < 20_000
