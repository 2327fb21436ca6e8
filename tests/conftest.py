import os
import shutil
from unittest.mock import patch

import pytest
import redis
from hypothesis import HealthCheck, settings

# As in a run: on a busy machine, further threads only spin. The commands under test do not inherit this.
with patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
    import numpy  # noqa: F401

from greenroom_core.network.native import library
from support.compiled import require_c
from support.processes import Shell, free_port, wait_until

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--gpu-device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses the tests of tests/gpu"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and item.config.getoption("gpu_device") == "cuda":
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(params=["C", "no C"])
def either_way(request, monkeypatch):
    if request.param == "C":
        require_c()
    else:
        monkeypatch.setattr(library, "load", lambda: None)


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    for command in shell.commands:
        command.kill()


class RedisServer:
    password = "hunter2-secret"

    def __init__(self, shell):
        self._shell, self._port = shell, free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self._port}"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        assert shutil.which("redis-server"), "redis-server is missing; `make test` installs it"
        self.command = self._shell.program(
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            self._port,
            "--save",
            "",
            "--requirepass",
            self.password,
        )
        self.command.wait_for("Ready to accept connections")
        wait_until(self.client.ping)


@pytest.fixture
def redis_server(shell):
    server = RedisServer(shell)
    server.start()
    yield server
    server.client.close()
