"""TLS on a service's links. It is on where a variable names a folder of ca.crt, tls.crt and tls.key."""

import os
import ssl
from pathlib import Path

import grpc

from greenroom_core.base.address import Address
from greenroom_core.base.errors import UsageError
from greenroom_core.wire.endpoints import CLIENT_OPTIONS, Service


def folder(service: Service) -> Path | None:
    name = os.environ.get(service.tls_variable, os.environ.get("GREENROOM_TLS", "")).strip()
    return Path(name).expanduser() if name else None


def server_name() -> str:
    """One server has many addresses in a cluster, so its certificate is checked against a single name."""
    return os.environ.get("GREENROOM_TLS_NAME", "").strip() or "greenroom"


def server_credentials(service: Service) -> grpc.ServerCredentials | None:
    if (found := folder(service)) is None:
        return None
    certificate, key = found / "tls.crt", found / "tls.key"
    chain, secret = _read(certificate), _read(key)
    try:  # gRPC would say only that it cannot listen.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise UsageError(
            f"{certificate} and {key} are not a PEM certificate and its key, without a passphrase."
        ) from None
    return grpc.ssl_server_credentials([(secret, chain)])


def open_channel(service: Service, address: Address) -> grpc.Channel:
    target = f"dns:///{address}"  # The scheme keeps a host named "unix" or "dns" from being read as one.
    if (found := folder(service)) is None:
        return grpc.insecure_channel(target, CLIENT_OPTIONS)
    self_signed = not (found / "ca.crt").exists() and (found / "tls.crt").exists()
    trusted = found / ("tls.crt" if self_signed else "ca.crt")
    roots = _read(trusted)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(trusted)
    except ssl.SSLError:
        raise UsageError(f"{trusted} is not a PEM certificate.") from None
    options = [*CLIENT_OPTIONS, ("grpc.ssl_target_name_override", server_name())]
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots), options)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"TLS is on, but {path} cannot be read: {error.strerror}.") from None
