import pytest


@pytest.fixture
def device(request):
    return request.config.getoption("gpu_device")


@pytest.fixture
def cuda(device):
    """For a test that means nothing on a CPU."""
    if device == "cpu":
        pytest.skip("it needs CUDA itself")


@pytest.fixture
def trained_on(shell):
    """Fails unless the last command trained there, with every speed-up that it tried."""

    def check(device):
        print(shell.output)  # For whatever fails next.
        assert f"Training on {'the CPU' if device == 'cpu' else device} " in shell.output
        assert "Going on without" not in shell.output

    return check
