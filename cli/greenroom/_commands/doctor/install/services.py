"""Redis and Docker. A run on one machine needs neither."""

import contextlib
import shutil
import subprocess
from urllib.parse import urlsplit

from greenroom_actor.jobs.check_env.findings import Finding
from greenroom_core.base.errors import UsageError

_SECONDS = 5


def check_redis(url: str | None) -> Finding:
    if not url or url.lower() == "none":
        return Finding("ok", "Redis", "None was given, and none is needed: weights then travel by gRPC.")
    import redis

    from greenroom_core.wire.redis_channel import connect

    with contextlib.closing(connect(url)) as client:
        if url.count("@") > urlsplit(url).netloc.count("@") and not url.startswith("unix:"):
            # A part of the password would be taken for the host, and be shown.
            raise UsageError("In a Redis URL, write a password's / ? # and @ as %2F %3F %23 and %40.")
        parts = client.connection_pool.connection_kwargs
        where = parts.get("path") or f"{parts.get('host', 'localhost')}:{parts.get('port', 6379)}"
        try:
            client.ping()
        except TypeError:
            raise UsageError("The Redis URL has an option, after its ?, that Redis does not know.") from None
        except redis.AuthenticationError:
            return Finding(
                "FAIL", "Redis", f"{where} wants another password. Write redis://:password@{where}"
            )
        except (redis.RedisError, OSError, ValueError) as error:
            cause = str(error).replace(parts["password"], "***") if parts.get("password") else str(error)
            return Finding("FAIL", "Redis", f"{where} does not answer a ping: {cause}")
    return Finding("ok", "Redis", f"{where} answers a ping.")


def check_docker() -> list[Finding]:
    return [_engine(), _compose()]


def _engine() -> Finding:
    try:
        import docker

        from greenroom._cluster.compose import is_forbidden
    except ImportError:
        return Finding("note", "Docker", "Not checked, because its Python package does not load.")
    try:
        with contextlib.closing(docker.from_env(timeout=_SECONDS)) as client:
            return Finding("ok", "Docker", f"Engine {client.version().get('Version', '?')} answers.")
    except Exception as error:  # The SDK lets those of its transports through.
        cause = "You may not use its socket" if is_forbidden(error) else "No engine answers"
        return Finding("note", "Docker", f"{cause}. Only the Compose cluster needs one.")


def _compose() -> Finding:
    found = []
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            try:
                answer = subprocess.run(
                    [*command, "version", "--short"], capture_output=True, timeout=_SECONDS, check=True
                )
                found.append(f"`{' '.join(command)}` {answer.stdout.decode(errors='replace').strip()}")
            except subprocess.TimeoutExpired:
                found.append(f"`{' '.join(command)}`, which gave no version in {_SECONDS} s")
            except (OSError, subprocess.CalledProcessError):  # Docker without the plugin.
                continue
    if found:
        return Finding("ok", "Compose", f"{' and '.join(found)}.")
    return Finding("note", "Compose", "There is neither `docker compose` nor `docker-compose`.")
