import pytest


@pytest.fixture
def log(shell):
    """Where an env of tests/envs writes down its calls."""
    return shell.cwd / "envs.jsonl"
