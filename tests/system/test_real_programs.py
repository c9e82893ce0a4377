"""Real clients and servers get the same result through retryd as without it."""

import contextlib
import gzip
import hashlib
import http.client
import re
import sys

import pytest

from harness import (CHUNKED, LAST_CHUNK, MIB, PATIENCE, SOURCE_ROOT, Client, addresses, chunk,
                     close, reply, sequence, wait_until)
from harness.bulk import noise
from harness.programs import ENVIRONMENT, SCRIPTS, run, serve
from support.process import Process

FILE = noise(3 * MIB)
DIGEST = hashlib.sha256(FILE).hexdigest().encode()
NOT_COMPARED = {"connection", "keep-alive", "date", "retryd-attempts", "transfer-encoding"}
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp;
    scgi_temp_path tmp;
    server {
        listen 127.0.0.1:%d;
        root .; gzip on; gzip_types *; dav_methods PUT DELETE;
        client_max_body_size 4m; absolute_redirect off;
    }
}
"""


@pytest.fixture
def same_both_ways(start_sidecar):
    """same_both_ways(service, use) demands that use(address) agrees, and returns its result."""
    def compare(service, use, settings=None):
        sidecar = start_sidecar(settings, to=addresses.url_of(service))
        direct = use(service)
        assert use(sidecar.address) == direct
        return direct
    return compare


@pytest.fixture
def node(cleanup, free_port):
    port = free_port()
    return serve(cleanup, port, "node", SCRIPTS / "service.js", port)


@pytest.fixture
def start_gunicorn(cleanup, free_port, tmp_path):
    def start(application, *options):
        port = free_port()
        return serve(cleanup, port, "gunicorn", "--bind", f"127.0.0.1:{port}", "--chdir", tmp_path,
                     "--pythonpath", SCRIPTS, "--graceful-timeout", 0, *options,
                     f"wsgi_service:{application}")
    return start


def curl(*arguments, **options):
    return run("curl", "--silent", "--show-error", "--globoff", *arguments, **options)


def observe(address, *request):
    with Client(address) as client:
        response = client.request(*request)
    fields = [field for field in response.fields if field[0].lower() not in NOT_COMPARED]
    return response.status, response.reason, fields, response.body, response.trailers


def test_curl(same_both_ways, node, tmp_path):
    (tmp_path / "file").write_bytes(FILE)

    def use(address):
        url = addresses.url_of(address)
        return [curl("--upload-file", tmp_path / "file", f"{url}/put"),
                curl("--upload-file", "-", f"{url}/chunks", input=FILE),
                curl("--path-as-is", "--request", "PURGE", f"{url}//a/../%2F?q={{x}}|[1]&&"),
                curl("--compressed", f"{url}/gzip", f"{url}/hints", f"{url}/trailers"),
                curl("--location", "--data", "a=b", f"{url}/redirect"),
                curl("--http1.0", f"{url}/old")]

    outputs = same_both_ways(node, use)
    assert DIGEST in outputs[0] and DIGEST in outputs[1]


def test_curl_offering_http_2_is_retried_and_served_as_http_1_1(sidecar, upstream):
    upstream.plays(reply(503), reply(200, b"hello"))
    assert curl("--http2", "--write-out", " %{http_version}", sidecar.url) == b"hello 1.1"


@pytest.mark.parametrize("version", ["--http1.1", "--http1.0"])
def test_curl_notices_a_cut_response(sidecar, upstream, version):
    upstream.plays(sequence(reply(200, chunk(FILE), [CHUNKED]), close()))
    with pytest.raises(AssertionError, match=r"curl: \((18|56)\)"):
        curl(version, sidecar.url)


def test_http_client(same_both_ways, node):
    def use(address):
        with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
            for method, body in [("PUT", FILE), ("POST", iter([FILE[:7], FILE[7:]])),
                                 ("HEAD", None), ("PROPFIND", b"<xml/>"), ("GET", None)]:
                connection.request(method, "/a?b", body, {"X-Note": "hello"})
                response = connection.getresponse()
                yield response.status, response.headers.get_all("Set-Cookie"), response.read()

    results = same_both_ways(node, lambda address: list(use(address)))
    assert DIGEST in results[0][2] and DIGEST in results[1][2]


def test_node_fetch(same_both_ways, node):
    output = same_both_ways(
        node, lambda address: run("node", SCRIPTS / "fetch.js", addresses.url_of(address)))
    assert [line.split()[0] for line in output.splitlines()] == [b"200"] * 7


def test_node_websocket(same_both_ways, node):
    output = same_both_ways(
        node, lambda address: run("node", SCRIPTS / "websocket.js", addresses.url_of(address)))
    assert output.decode().splitlines() == [
        "permessage-deflate", "ping", "5 true", "1048576 true", "4000,done"]


def test_node_as_the_service(same_both_ways, node):
    results = same_both_ways(node, lambda address: [
        observe(address, "GET", target) for target in ("/trailers", "/hints", "/gzip")])
    assert results[0][-1] == [("X-Sum", "1")]


def test_http_server_as_the_service(same_both_ways, cleanup, free_port, tmp_path):
    (tmp_path / "file").write_bytes(FILE)
    port = free_port()
    service = serve(cleanup, port, sys.executable, "-m", "http.server", "--bind", "127.0.0.1",
                    "--directory", tmp_path, port)
    results = same_both_ways(service, lambda address: [
        observe(address, *request) for request in [
            ("GET", "/file"), ("HEAD", "/file"), ("GET", "/"), ("GET", "/none"), ("POST", "/")]])
    assert [result[0] for result in results] == [200, 200, 200, 404, 501]
    assert results[0][3] == FILE


def test_nginx_as_the_service(same_both_ways, cleanup, free_port, tmp_path):
    port = free_port()
    (tmp_path / "file").write_bytes(FILE)
    (tmp_path / "nginx.conf").write_text(NGINX_CONF % port)
    service = serve(cleanup, port, "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")

    def use(address):
        stored = observe(address, "PUT", "/copy", chunk(FILE) + LAST_CHUNK, [CHUNKED])
        assert (tmp_path / "copy").read_bytes() == FILE
        return [observe(address, "GET", "/file", None, {"Accept-Encoding": "gzip"}),
                observe(address, "GET", "/file", None, {"Range": "bytes=5-99999"}),
                observe(address, "GET", "/file", None, {"If-None-Match": "*"}),
                observe(address, "HEAD", "/file"), observe(address, "GET", "/tmp"),
                stored, observe(address, "DELETE", "/copy"),
                observe(address, "PUT", "/large", FILE * 6)]

    results = same_both_ways(service, use)
    assert [result[0] for result in results] == [200, 206, 304, 200, 301, 201, 204, 413]
    assert gzip.decompress(results[0][3]) == FILE


@pytest.mark.parametrize("worker", ["sync", "gthread"])
def test_gunicorn_as_the_service(same_both_ways, start_gunicorn, worker):
    results = same_both_ways(start_gunicorn("describe", "--worker-class", worker), lambda address: [
        observe(address, "POST", "/a%2Fb?c", FILE),
        observe(address, "PUT", "/", chunk(FILE) + LAST_CHUNK, [CHUNKED]),
        observe(address, "GET", "/", None, {}, "HTTP/1.0")])
    assert DIGEST in results[0][3] and DIGEST in results[1][3]


@pytest.mark.parametrize("max_replay", ["64MiB", "1MiB"], ids=["held", "streamed"])
def test_git_push_and_clone(start_sidecar, start_gunicorn, tmp_path, max_replay):
    def git(*arguments):
        return run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com",
                   "-c", "init.defaultBranch=main", *arguments, cwd=tmp_path)

    git("init", "--bare", "served.git")
    git("init", "work")
    (tmp_path / "work/file").write_bytes(FILE)
    git("-C", "work", "add", "file")
    git("-C", "work", "commit", "--message", "Add a file")
    sidecar = start_sidecar({"limits.max_replay": max_replay},
                            to=addresses.url_of(start_gunicorn("git")))
    git("-C", "work", "push", f"{sidecar.url}/served.git", "main")
    git("clone", f"{sidecar.url}/served.git", "copy")
    assert git("-C", "copy", "rev-parse", "HEAD") == git("-C", "work", "rev-parse", "HEAD")
    assert (tmp_path / "copy/file").read_bytes() == FILE


def test_the_recipe_lets_node_stop_under_steady_traffic(start_sidecar, cleanup, free_port):
    port = free_port()
    recipe = re.search(r"## Node\n.*?```js\n(.*?)```",
                       (SOURCE_ROOT / "docs/recipes.md").read_text(), re.DOTALL)[1]
    script = ('const app = http.createServer((req, res) => {'
              '  if (req.url == "/stop") process.kill(process.pid);'
              '  setTimeout(() => res.end(), 50);'
              '});' + recipe.replace("3000", str(port)))
    node = cleanup.enter_context(Process("node", ["node", "-e", script], env=ENVIRONMENT))
    sidecar = start_sidecar({"breaker.failures": "off"}, to=f"http://127.0.0.1:{port}")
    node.wait_until_listening(("127.0.0.1", port))
    client = sidecar.connect()
    assert client.get("/stop").status == 200
    wait_until(lambda: client.get().status == 503, "Node to let go of its connection")
    assert node.process.wait(PATIENCE) == 0
