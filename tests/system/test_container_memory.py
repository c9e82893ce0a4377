"""Memory fits the container: what max_buffered covers, socket queues, and the default limit."""

import random
import re
import subprocess
import time

import pytest
import yaml
from harness.transports import connections_of, first_log_line, over, soon

from harness import (CHUNKED, KIB, LAST_CHUNK, MIB, SANITIZED, SOURCE_ROOT, Gate, chunk, close,
                     early, in_background, in_parallel, reply, request_bytes, sequence, unfinished,
                     wait_until)
from harness.bulk import BLOCK, Flood
from harness.checking import check_file, values_of
from harness.observed import reload
from harness.outages import by_attempt, by_target

pytest_plugins = ["harness.transports"]

plain_build_only = pytest.mark.skipif(SANITIZED, reason="a sanitizer has memory of its own")


def allowance(max_buffered, connections):
    return max_buffered + 32 * MIB + connections * 8 * KIB


def assert_fits(sidecar, max_buffered, connections):
    assert SANITIZED or sidecar.peak_resident_bytes() < allowance(max_buffered, connections)


def assert_is_given_back(sidecar, before):
    sidecar.admin.when("held_bytes", 0)
    soon(lambda: SANITIZED or sidecar.resident_bytes() < before + 8 * MIB, "memory to go back")


def count_body(connection, request):
    reply(200, b"%d" % sum(map(len, connection.body_pieces(request))))(connection, request)


def test_chunked_uploads_on_many_workers(start_observed, upstream):
    def upload(number):
        client, sizes = sidecar.connect(), random.Random(number)
        for _ in range(1 if SANITIZED else 4):
            flood = Flood(sizes.randint(1, 60), chunk(BLOCK[:256 * KIB]))
            flood(client.send_request("PUT", "/", b"", [CHUNKED]))
            client.send(LAST_CHUNK)
            assert int(client.read_response().body) == flood.count * 256 * KIB

    upstream.plays(early(count_body))
    sidecar = start_observed({"listen.workers": 8, "limits.max_buffered": "64MiB"})
    before = sidecar.resident_bytes()
    in_parallel(16, upload)
    assert_fits(sidecar, 64 * MIB, 32)
    assert_is_given_back(sidecar, before)


@over("tcp", "workers")
@pytest.mark.parametrize("missing", [0, 2], ids=["waiting", "unfinished"])
def test_large_heads_past_the_limit_get_503_and_small_ones_keep_their_retries(start_pair, missing):
    limit, count = 8 * MIB, 200 if SANITIZED else 700
    sidecar, service = start_pair({"limits.max_buffered": "8MiB", "breaker.max_wait": "1m",
                                   "retry.deadline": "1m", "limits.head_timeout": "1m"})
    service.plays(by_target({"/small": by_attempt(reply(503), reply(200))})).close()
    before = sidecar.resident_bytes()
    head = request_bytes(fields={"Cookie": "a" * 60 * KIB})
    clients = [sidecar.connect() for _ in range(count)]
    for client in clients:
        client.send(head[:len(head) - missing])
    soon(lambda: sum(not client.is_silent(0) for client in clients) >= count - limit // len(head),
         "the heads that do not fit to be refused")
    assert sidecar.admin.metrics().sum("held_bytes") <= limit
    refused = [client.read_response() for client in clients if not client.is_silent(0)]
    assert {response.status for response in refused} == {503} and len(refused) < count
    assert first_log_line(sidecar)["error"] == "max_buffered"
    assert_fits(sidecar, limit, count)
    small = sidecar.connect().send_request("GET", "/small", None, {"Cookie": "a" * KIB})
    assert small.is_silent()
    service.open()
    response = small.read_response()
    assert (response.status, response.attempts) == (200, 2)
    for client in clients:
        client.reset()
    assert_is_given_back(sidecar, before)


@pytest.mark.parametrize("size", [KIB, 60 * KIB])
def test_a_tiny_limit_refuses_no_lone_head(start_sidecar, upstream, size):
    upstream.plays(reply(503), reply(200))
    response = start_sidecar({"limits.max_buffered": "0B"}).get("/", {"Cookie": "a" * size})
    assert upstream.received and response.error is None
    assert size > 2 * KIB or (response.status, response.attempts) == (200, 2)


def wait_until_all_stand_still(floods):
    def stand_still():
        before = [flood.sent for flood in floods]
        time.sleep(0.3)
        return [flood.sent for flood in floods] == before
    wait_until(stand_still, "back-pressure")


def fast_start(number):
    """Enough for the kernel to grow its buffers and, for the first, to earn every wide queue."""
    return 8 * MIB if number < 12 else MIB


def queued_bytes(sidecar, service):
    return sum(each.unsent + each.unread for each in connections_of(sidecar, service))


@plain_build_only
@over("tcp", "tls")
@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_100_clients_that_stop_reading_leave_under_100_mib_in_socket_queues(start_pair, framing):
    sidecar, service = start_pair()
    head = unfinished() if framing == "chunks" else reply(200, b"", {"Content-Length": 1 << 30})
    floods = [Flood(256, chunk(BLOCK)) for _ in range(100)]
    service.plays(*(sequence(head, flood) for flood in floods))
    for number in range(len(floods)):
        sidecar.connect().send_request().read(fast_start(number))
    wait_until_all_stand_still(floods)
    assert 0 < queued_bytes(sidecar, service) < len(floods) * MIB


@plain_build_only
def test_so_does_a_service_that_stops_reading(sidecar, upstream, cleanup):
    gate, floods = Gate(), [Flood(256) for _ in range(100)]
    cleanup.callback(gate.release)
    upstream.plays(*(early(lambda connection, _, size=fast_start(number): connection.read(size),
                           gate, close()) for number in range(len(floods))))
    for number, flood in enumerate(floods):
        client = sidecar.connect().send_request("PUT", "/", b"", {"Content-Length": 1 << 30})
        in_background(flood, client)
        gate.wait_for(number + 1)
    wait_until_all_stand_still(floods)
    assert 0 < queued_bytes(sidecar, upstream) < len(floods) * MIB


@over("tls")
def test_unsent_output_counts_until_its_client_leaves(start_pair):
    sidecar, service = start_pair()
    flood = Flood(256, chunk(BLOCK))
    service.plays(sequence(unfinished(), flood))
    client = sidecar.connect().send_request()
    client.read_head()
    flood.wait_until_held_up()
    assert sidecar.admin.metrics().sum("held_bytes") >= 4 * KIB
    client.reset()
    sidecar.admin.when("held_bytes", 0)


def test_a_head_counts_while_it_arrives(start_observed):
    sidecar = start_observed()
    client = sidecar.connect()
    client.send(request_bytes(fields={"Cookie": "a" * 30 * KIB})[:-2])
    soon(lambda: sidecar.admin.metrics().sum("held_bytes") >= 30 * KIB, "the head to count")
    client.send("\r\n")
    assert client.read_response().status == 200
    sidecar.admin.when("held_bytes", 0)


def test_the_gauge_shows_the_limit_in_force(start_observed):
    sidecar = start_observed(ini="[limits]\nmax_buffered = 3MiB\n")
    assert sidecar.admin.metrics().sum("max_buffered_bytes") == 3 * MIB
    assert reload(sidecar, "[limits]\nmax_buffered = 1GiB\n")
    assert sidecar.admin.metrics().sum("max_buffered_bytes") == 1024 * MIB


def in_cgroup(folder, membership, files):
    """A command that runs another with that view of cgroups, in a mount namespace of its own."""
    (folder / "membership").write_text(f"{membership}\n")
    for name, value in files.items():
        path = folder / "tree" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    script = ('mount --bind "$0/tree" /sys/fs/cgroup && '
              'mount --bind "$0/membership" /proc/$$/cgroup && exec "$@"')
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    if subprocess.run([*wrapper, "true"]).returncode != 0:
        pytest.skip("this user may not make a namespace")
    return wrapper


@pytest.mark.parametrize("membership, files, limit", [
    pytest.param("0::/", {"memory.max": 128 * MIB}, 32 * MIB, id="a container"),
    pytest.param("0::/", {"memory.max": 4096 * MIB}, 256 * MIB, id="a large one"),
    pytest.param("0::/", {"memory.max": "max"}, 256 * MIB, id="no limit"),
    pytest.param("0::/a/b", {"a/b/memory.max": 200 * MIB}, 50 * MIB, id="a unit"),
    pytest.param("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 64 * MIB}, 16 * MIB,
                 id="its slice"),
    pytest.param("4:memory:/", {"memory/memory.limit_in_bytes": 128 * MIB}, 32 * MIB, id="v1"),
    pytest.param("4:memory:/", {"memory/memory.limit_in_bytes": (1 << 63) - 4096}, 256 * MIB,
                 id="v1, no limit"),
])
def test_auto_is_a_quarter_of_the_cgroups_limit_up_to_256_mib(start_observed, tmp_path, membership,
                                                              files, limit):
    sidecar = start_observed(wrapper=in_cgroup(tmp_path, membership, files))
    assert sidecar.admin.metrics().sum("max_buffered_bytes") == limit


def size_of(text):
    number, unit = re.fullmatch(r"(\d+)([KMG])iB?", text).groups()
    return int(number) * KIB ** (1 + "KMG".index(unit))


@pytest.mark.parametrize("path", sorted((SOURCE_ROOT / "docker/kubernetes").glob("*.yml")),
                         ids=lambda path: path.name)
def test_the_limit_of_each_kubernetes_example_holds_under_its_settings(tmp_path, path):
    objects = {each["kind"]: each for each in yaml.safe_load_all(path.read_text())}
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["initContainers"]
    limit = size_of(container["resources"]["limits"]["memory"])
    values = values_of(check_file(tmp_path, objects["ConfigMap"]["data"]["retryd.ini"], args=()))
    setting = values["limits.max_buffered"]
    max_buffered = min(256 * MIB, limit // 4) if setting == "auto" else size_of(setting)
    assert allowance(max_buffered, 2 * int(values["limits.max_connections"])) <= limit
