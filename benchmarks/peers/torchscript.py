"""Importing this gives back `torch.jit.script`, which Sample Factory needs and newer torch keeps private."""

import torch.jit._script

if not hasattr(torch.jit, "script"):
    torch.jit.script = torch.jit._script.script
