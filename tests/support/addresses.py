"""An address is (host, port), or the path of a Unix socket."""

import contextlib
import socket
import struct

from .waiting import PATIENCE

LOOPBACK = "127.0.0.1"


def socket_for(address):
    if isinstance(address, str):
        return socket.socket(socket.AF_UNIX)
    sock = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def reserve(host):
    """A socket that is bound but does not listen.

    While it is open the kernel gives its port to nobody else and refuses connections to it, yet
    a server that sets SO_REUSEADDR can listen there, stop, and listen again.
    """
    sock = socket_for((host, 0))
    sock.bind((host, 0))
    return sock


@contextlib.contextmanager
def reserved_port(host=LOOPBACK):
    with reserve(host) as sock:
        yield sock.getsockname()[1]


def connect(address):
    sock = socket_for(address)
    try:
        sock.settimeout(PATIENCE)
        sock.connect(address)
    except OSError:
        sock.close()
        raise
    return sock


def reset_on_close(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def accepts(address):
    try:
        connect(address).close()
    except (ConnectionError, FileNotFoundError):
        return False
    return True


def spell(address):
    """The address as retryd's settings write it."""
    if isinstance(address, str):
        return f"unix:{address}"
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url_of(address, secure=False):
    if isinstance(address, str):
        return spell(address)
    return f"{'https' if secure else 'http'}://{spell(address)}"
