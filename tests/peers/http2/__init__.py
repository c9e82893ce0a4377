"""The peers as they are set up for clients that speak HTTP/2, here and in the gRPC drill."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..job import Job
from ..proxies import HAPROXY, NGINX, Proxy

HERE = Path(__file__).resolve().parent
NGHTTPX = Proxy("nghttpx", "nghttpx", run_arguments="--conf=nghttpx.conf",
                version_argument="--version")
TEMPLATES = {HAPROXY.name: "haproxy.cfg", NGINX.name: "nginx.conf", NGHTTPX.name: "nghttpx.conf"}


@dataclass(frozen=True)
class Http2Job(Job):
    upstream_http2: bool = True
    large_http2_bodies: bool = False  # larger buffers for these slow HAProxy to an HTTP/1.1 service


def for_http2(proxy):
    """retryd takes HTTP/2 as it is."""
    return proxy if proxy.is_retryd else replace(proxy, templates=(HERE / TEMPLATES[proxy.name],))
