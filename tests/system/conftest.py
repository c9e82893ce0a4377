"""Fixtures for tests of the real binary over real sockets.

RETRYD names the binary. RETRYD_TEST_WORKERS sets listen.workers where a test does not.
"""

import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import BINARY, WORKERS, Sidecar, Upstream, addresses  # noqa: E402
from harness.observed import Admin  # noqa: E402
from harness.sidecar import run_to_completion  # noqa: E402


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def free_port(cleanup):
    """free_port() gives a port that is this test's alone, and refuses until something listens."""
    return lambda host="127.0.0.1": cleanup.enter_context(addresses.reserved_port(host))


@pytest.fixture
def retryd():
    """retryd("check", "-c", path, env={...}) runs to its end and gives a CompletedProcess."""
    return run_to_completion


@pytest.fixture
def start_upstream(cleanup, free_port, tmp_path_factory):
    def start(*, host="127.0.0.1", port=None, unix=False, tls=None):
        if unix:
            address = str(tmp_path_factory.mktemp("unix") / "upstream")
        else:
            address = (host, port or free_port(host))
        service = Upstream(address, tls)
        cleanup.callback(service.close)
        return service
    return start


@pytest.fixture
def upstream(start_upstream):
    """Answers 200 until it is given a script."""
    return start_upstream()


def settings_flags(settings, ini):
    """The test's settings, after a short backoff and the run's workers if it has none."""
    defaults = {}
    if ini is None and not any(key.startswith("backoff.") for key in settings):
        defaults["backoff.base"] = "4ms"
    if WORKERS > 1 and "workers" not in (ini or ""):
        defaults["listen.workers"] = WORKERS
    return [word for key, value in {**defaults, **settings}.items() if value is not None
            for word in ("--set", f"{key}={value}")]


@pytest.fixture
def start_sidecar(cleanup, free_port, upstream, tmp_path_factory):
    """Starts retryd and waits until it listens.

    settings  {"retry.deadline": "1s"}, given with --set; None leaves out a default of the tests
    ini       the text of a settings file, kept at sidecar.ini
    to        an upstream, a URL, or a list of them; None gives no --upstream
    address   where to connect: (host, port) or a path; a free port by default
    listen    the text for --listen, if not that address; False gives no --listen
    wrapper   a command that executes retryd, such as ["prlimit", "--nofile=64"]
    Other keywords, such as stdout, go to subprocess.Popen.
    """
    def start(settings=None, *, ini=None, to=upstream, address=None, listen=None, args=(),
              env=None, wrapper=(), wait=True, **popen_options):
        folder = tmp_path_factory.mktemp("sidecar")
        address = address or ("127.0.0.1", free_port())
        command = [*wrapper, BINARY, *settings_flags(settings or {}, ini)]
        if ini is not None:
            (folder / "retryd.ini").write_text(ini)
            command += ["-c", folder / "retryd.ini"]
        if listen is not False:
            command += ["--listen", listen or addresses.spell(address)]
        if to is not None:
            services = to if isinstance(to, list) else [to]
            command += ["--upstream", ",".join(getattr(each, "url", each) for each in services)]
        sidecar = Sidecar([*command, *map(str, args)], env, address, folder, **popen_options)
        cleanup.callback(sidecar.stop)
        if wait:
            sidecar.wait_for_stderr("retryd: listening on ")
        return sidecar
    return start


@pytest.fixture
def sidecar(start_sidecar):
    """In front of `upstream`, with the default settings but for a short backoff."""
    return start_sidecar()


@pytest.fixture
def start_observed(start_sidecar, free_port):
    """Like start_sidecar, with an admin port at sidecar.admin."""
    def start(settings=None, **options):
        address = ("127.0.0.1", free_port())
        sidecar = start_sidecar({"admin.address": addresses.spell(address), **(settings or {})},
                                **options)
        sidecar.admin = Admin(address)
        return sidecar
    return start
