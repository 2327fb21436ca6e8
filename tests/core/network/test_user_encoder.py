import dataclasses
import sys

import pytest

from greenroom_core.base.errors import UsageError
from greenroom_core.network.user_encoder import UserEncoder
from greenroom_core.spaces.kinds import Discrete
from support.makers import architecture, box

SOURCE = """
from torch import nn
class Net(nn.Module):
    def __init__(self, space, code="x"):
        super().__init__()
        self.layer, self.code = nn.Linear(3, 32), code
    def forward(self, obs):
        return eval(self.code, {"x": self.layer(obs), "F": nn.functional})
"""


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ("code = 'x.squeeze()'", r"for a batch of 1 it gave the shape \[32\]"),
        ("code = '(x, x)'", "it gave a tuple"),
        ("code = 'F.dropout(x)'", "two results for one observation"),
        ("code = 'x.double()'", "must be float32"),
        ("code = '1 / 0'", "(?s)in forward.*ZeroDivisionError"),
        ("width = 3", "(?s)built with the observation space.*'width'"),
    ],
)
def test_a_mistake_in_the_module_is_named(tmp_path, monkeypatch, args, complaint):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "some_nets.py").write_text(SOURCE)
    design = dataclasses.replace(
        architecture(box(3), Discrete(2)), module="some_nets.py:Net", module_args=args
    )
    with pytest.raises(UsageError, match=complaint):
        UserEncoder(design, [str(tmp_path)])
