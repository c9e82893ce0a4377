"""How each proxy is configured, checked and started."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from support.addresses import reserved_port
from support.process import Failure

from .job import render
from .server import serving

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]


@dataclass(frozen=True)
class Proxy:
    name: str
    program: str
    templates: tuple = ()
    run_arguments: str = ""
    check_arguments: str = ""
    version_argument: str = ""

    @property
    def is_retryd(self):
        return self.templates == RETRYD.templates

    def path(self):
        return shutil.which(self.program, path=os.environ["PATH"] + ":/usr/sbin")

    def title(self):
        if not self.version_argument:
            return self.name
        output = subprocess.check_output([self.path(), self.version_argument], text=True,
                                         stderr=subprocess.STDOUT)
        return self.name + " " + re.search(r"\d+\.\d+\.\d+", output)[0]

    def command(self, arguments, job, **values):
        """The command line, to be run in the folder that holds the configuration."""
        settings = job.settings if self.is_retryd else ()
        return [self.path(), *arguments.format(**values).split(),
                *(word for setting in settings for word in ("--set", setting))]

    def configure(self, job, folder, port, upstream, certificates=None):
        values = dict(asdict(job), port=port, upstream=upstream, certificates=certificates,
                      retries=job.attempts - 1, timeout_ms=job.attempt_timeout_ms or 30000,
                      scheme="https" if job.upstream_tls else "http",
                      client_scheme="https" if job.client_tls else "http")
        for template in self.templates:
            render(HERE / template, folder, values)

    @contextmanager
    def running(self, job, upstream, cores=None, certificates=None):
        with tempfile.TemporaryDirectory(prefix="retryd-peer-") as folder, reserved_port() as port:
            self.configure(job, folder, port, upstream, certificates)
            command = self.command(self.run_arguments, job, port=port, upstream=upstream)
            with serving(self.name, command, folder, port, cores) as server:
                yield server
                server.check_running()


RETRYD = Proxy("retryd", "retryd", ("retryd.ini",), "-c retryd.ini", "check -c retryd.ini",
               "--version")
NGINX = Proxy("nginx", "nginx", ("nginx.conf",), "-p . -e stderr -c nginx.conf",
              "-t -p . -e stderr -c nginx.conf", "-v")
HAPROXY = Proxy("HAProxy", "haproxy", ("haproxy.cfg", "haproxy-routes.map"), "-db -f haproxy.cfg",
                "-c -f haproxy.cfg", "-v")
CADDY = Proxy("Caddy", "caddy", ("Caddyfile",), "run --config Caddyfile", "", "version")
TRAEFIK = Proxy("Traefik", "traefik", ("traefik.yml", "traefik-routes.yml"),
                "--configFile=traefik.yml", "", "version")


def built_retryd():
    subprocess.run([TOP / "etc/quickstart", "--version"], check=True, stdout=subprocess.DEVNULL)
    return TOP / ".build/release/retryd"


def located(proxies, binary):
    """The proxies, each known to exist. retryd is `binary` or, without one, an optimised build."""
    found = [replace(proxy, program=str(Path(binary or built_retryd()).resolve()))
             if proxy is RETRYD else proxy for proxy in proxies]
    for proxy in found:
        if not proxy.path():
            raise Failure(f"cannot find the program {proxy.program}")
    return found
