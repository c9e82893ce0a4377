"""A download that the service cuts is finished, or else cut visibly."""

import hashlib
import os
import random
import re
import subprocess

import pytest

from harness import (CHUNKED, KIB, LAST_CHUNK, MIB, Gate, addresses, chunk, close, raw, reply,
                     sequence, stall)
from harness.bulk import memory_grows_less_than, noise
from harness.legs import cut, named, respond, send
from harness.observed import logged
from harness.preloading import build_library, preloading
from harness.programs import ENVIRONMENT, SCRIPTS
from support import http2
from support.process import Process

pytest_plugins = ["harness.legs"]

FILE = noise(300 * KIB)
ETAG = '"one"'
SOME = 70 * KIB


def range_of(request, total):
    """With the end past the last byte; None if it asks for the whole."""
    match = re.fullmatch(r"bytes=(\d+)-(\d*)", request.field("Range") or "")
    return match and (int(match[1]), min(int(match[2] or total) + 1, total))


def serve(data=FILE, *, cut_after=None, most=None, shift=0, extra=b"", sized=True, ranges=True,
          fields=None, ending=cut):
    """Takes no notice of If-Range, so that retryd alone keeps versions apart.

    most, shift  shorten and move the range
    extra        is sent past the range's end
    fields       replace the usual ones, or with None remove them
    """
    def step(peer, request):
        asked = ranges and range_of(request, len(data))
        start, end = asked or (0, len(data))
        head = {"ETag": ETAG}
        if asked:
            start = max(0, min(start + shift, end - 1))
            end = min(end, start + (most or end))
            head["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        body = data[start:end] + extra
        is_whole = cut_after is None or cut_after >= len(body)
        head["Content-Length"] = len(body) if sized else None
        head = [each for each in (head | (fields or {})).items() if each[1] is not None]
        body = body[:cut_after]
        if not sized and not isinstance(peer, http2.Stream):
            head.append(CHUNKED)
            body = (chunk(body) if body else b"") + LAST_CHUNK * is_whole
        send(peer, 206 if asked else 200, head, body, end=is_whole)
        if not is_whole:
            ending(peer)
    return step


def cut_early(**options):
    return serve(cut_after=SOME, **options)


@pytest.fixture
def start(start_observed, legs):
    """A sidecar with a .service that plays the steps."""
    def start_with(*steps, settings=None):
        service = legs.start_service().plays(*steps)
        sidecar = start_observed({"upstream.protocol": legs.protocol, **(settings or {})},
                                 to=service)
        sidecar.service = service
        return sidecar
    return start_with


ONE_PAIR = pytest.mark.parametrize("legs", ["1-1"], indirect=True)
EACH_VERSION = pytest.mark.parametrize("legs", ["1-1", "2-2"], indirect=True)


def assert_whole(response, body=FILE):
    assert response.complete and response.body == body


def assert_cut(response):
    assert not response.complete and len(response.body) < len(FILE)
    assert FILE.startswith(response.body)


def test_the_client_sees_one_whole_response(start, legs):
    sidecar = start(cut_early(), respond(503), cut_early(), serve())
    response = legs.get(sidecar)
    assert_whole(response)
    assert (response.status, response.field("Content-Range")) == (200, None)
    assert [each.field("If-Range") for each in sidecar.service.received] == [None] + [ETAG] * 3
    line, = logged(sidecar, 1)
    assert (line["resumes"], line.get("cut")) == (2, None)
    assert [each.get("resume") for each in line["attempts"]] == [None, True, True, True]
    sidecar.admin.when("resumes_total", 2, upstream="default")


def test_a_range_of_the_client_is_resumed(start, legs):
    sidecar = start(cut_early(), serve())
    response = legs.get(sidecar, fields={"Range": "bytes=1000-249999", "If-Range": ETAG})
    assert_whole(response, FILE[1000:250000])
    assert response.field("Content-Range") == f"bytes 1000-249999/{len(FILE)}"
    assert sidecar.service.received[1].field("Range").endswith("-249999")


@pytest.mark.parametrize("sized", [True, False], ids=["sized", "chunked"])
def test_short_parts_are_followed_by_more(start, legs, sized):
    sidecar = start(cut_early(), serve(most=1, sized=sized), serve(most=100 * KIB, sized=sized))
    assert_whole(legs.get(sidecar))


@EACH_VERSION
def test_a_stalled_service_is_asked_for_the_rest(start, legs):
    sidecar = start(cut_early(ending=lambda _: None), serve(),
                    settings={"limits.idle_timeout": "500ms"})
    assert_whole(legs.get(sidecar))
    assert sidecar.service.received[1].field("Range") == f"bytes={SOME}-"


WRONG_RESTS = {
    "whole": serve(ranges=False), "etag": serve(fields={"ETag": '"two"'}),
    "weak": serve(fields={"ETag": "W/" + ETAG}), "no etag": serve(fields={"ETag": None}),
    "longer": serve(FILE + b"a"), "shorter": serve(FILE[:-1]), "early": serve(shift=-1),
    "late": serve(shift=1), "encoded": serve(fields={"Content-Encoding": "gzip"}),
    "no range": serve(fields={"Content-Range": None}), "length": serve(extra=b"a"),
    "gone": respond(404), "unsatisfiable": respond(416),
}


@EACH_VERSION
def test_anything_but_the_rest_cuts_the_response(start, legs):
    sidecar = start(settings={"budget.ratio": "off", "breaker.failures": "off"})
    for count, (name, rest) in enumerate(WRONG_RESTS.items(), 1):
        sidecar.service.plays(cut_early(), rest)
        response = legs.get(sidecar)
        line = logged(sidecar, count)[-1]
        assert (line.get("cut"), line.get("stop")) == (True, "mismatch"), name
        assert_cut(response)
        assert len(response.body) <= SOME and len(sidecar.service.received) == 2 * count, name


def test_a_part_that_overruns_its_range_does_not_look_whole(start, legs):
    assert_cut(legs.get(start(cut_early(), serve(sized=False, extra=b"a"))))


@pytest.mark.parametrize("extra", [b"", b"a"], ids=["ends", "overruns"])
def test_the_last_byte_of_a_chunked_part_waits_for_its_end(start_sidecar, upstream, extra):
    def all_but_its_end(peer, request):
        start, end = range_of(request, len(FILE))
        send(peer, 206, [("ETag", ETAG), ("Content-Range", f"bytes {start}-{end - 1}/{end}"),
                         CHUNKED], chunk(FILE[start:]))

    gate = Gate()
    upstream.plays(cut_early(), sequence(
        all_but_its_end, gate, raw((chunk(extra) if extra else b"") + LAST_CHUNK)))
    client = start_sidecar().connect()
    client.send_request().read_head()
    assert client.read(len(FILE) - 1) == FILE[:-1]
    assert client.is_silent()
    gate.release()
    assert client.has_ended() if extra else client.read(1) == FILE[-1:]


@ONE_PAIR
@pytest.mark.parametrize("first, settings", [
    (cut_early(fields={"ETag": None}), {}), (cut_early(fields={"ETag": 'W/"one"'}), {}),
    (cut_early(fields={"etag": ETAG}), {}), (cut_early(fields={"Accept-Ranges": "none"}), {}),
    (cut_early(sized=False), {}), (cut_early(), {"retry.resume": "off"}),
    (cut_early(), {"retry.methods": "PUT"}),
], ids=["no etag", "weak", "repeated", "no ranges", "no length", "off", "not repeatable"])
def test_what_is_not_resumed(start, legs, first, settings):
    sidecar = start(first, serve(), settings=settings)
    assert_cut(legs.get(sidecar))
    assert (logged(sidecar, 1)[0]["cut"], len(sidecar.service.received)) == (True, 1)


@pytest.mark.parametrize("method, body", [("GET", b"query"), ("PUT", b"")])
def test_only_a_get_without_a_body_is_resumed(sidecar, upstream, method, body):
    upstream.plays(cut_early(), serve())
    with pytest.raises(ConnectionError):
        sidecar.request(method, "/", body)
    assert len(upstream.received) == 1


def test_a_small_success_is_retried_whole(sidecar, upstream):
    upstream.plays(serve(FILE[:64 * KIB], cut_after=100), reply(200, b"new"))
    assert (sidecar.get().body, upstream.received[1].field("Range")) == (b"new", None)


@EACH_VERSION
def test_attempts_count_afresh_only_after_progress(start, legs):
    sidecar = start(cut_early(), settings={"retry.max_attempts": 2})
    assert_whole(legs.get(sidecar))
    before = len(sidecar.service.received)
    sidecar.service.plays(cut_early(), serve(cut_after=0))
    assert_cut(legs.get(sidecar))
    assert logged(sidecar, 2)[1]["stop"] == "attempts"
    assert len(sidecar.service.received) - before == 3


@ONE_PAIR
def test_each_resume_costs_a_token(start, legs):
    sidecar = start(cut_early(), serve(most=KIB), settings={
        "budget.ratio": "0%", "budget.min_per_second": 1, "budget.window": "3s"})
    assert_cut(legs.get(sidecar))
    assert logged(sidecar, 1)[0]["stop"] == "budget"


@ONE_PAIR
def test_each_resume_has_a_deadline_of_its_own(start, legs):
    sidecar = start(cut_early(ending=lambda _: None), cut_early(), stall(),
                    settings={"retry.deadline": "600ms", "limits.idle_timeout": "700ms"})
    assert_cut(legs.get(sidecar))
    line, = logged(sidecar, 1)
    assert (line["resumes"], line["stop"]) == (1, "deadline")


def test_another_endpoint_finishes_it_under_the_same_prefix(start_sidecar, start_upstream):
    services = [start_upstream(), start_upstream()]
    for service in services:
        def step(peer, request, service=service):
            if request.field("Range"):
                sequence(raw("HTTP/1.1 103 Early Hints\r\n\r\n"), serve())(peer, request)
            else:
                cut_early(ending=lambda _: service.close())(peer, request)
        service.plays(step)
    sidecar = start_sidecar(to=None, ini=named(
        "api", services[0], "path = /api\nstrip_path = on").replace(
            services[0].url, ",".join(each.url for each in services)))
    assert_whole(sidecar.get("/api/file"))
    assert [each.targets for each in services] == [["/file"], ["/file"]]


@EACH_VERSION
def test_a_client_may_leave_while_the_rest_is_awaited(start, legs):
    sidecar = start(cut_early(), lambda *_: None)
    with legs.connect(sidecar) as client:
        (client.send_request if legs.client_version == 1 else client.start)("GET", "/")
        sidecar.service.wait_for(2)
    line, = logged(sidecar, 1)
    assert (line["stop"], line["cut"]) == ("client_closed", True)


def test_a_resume_needs_a_slot_of_its_upstream(start_sidecar, start_upstream, connect):
    gate = Gate()
    service = start_upstream().plays(
        sequence(cut_early(ending=lambda _: None), gate, close()), stall())
    sidecar = start_sidecar({"limits.max_connections": 10}, ini=named("api", service))
    client = connect(sidecar)
    download = client.start("GET", "/api")
    download.read_body(SOME)
    for _ in range(5):
        client.start("GET", "/api")
    service.wait_for(6)
    gate.release()
    download.wait_for_reset()
    line, = logged(sidecar, 1)
    assert (line["cut"], line["stop"]) == (True, "unavailable")


def random_step(dice, is_first):
    """A step that is honest about what it sends. Each other version differs in every byte."""
    options = {"cut_after": dice.choice([0, 1, dice.randrange(len(FILE)), SOME, len(FILE) - 1])}
    if is_first:
        return serve(**options)
    options |= {"sized": dice.random() < 0.6,
                "most": dice.choice([None, None, 1, dice.randrange(1, len(FILE))])}
    if dice.random() < 0.5:
        options["cut_after"] = None
    other = FILE.translate(bytes(range(255, -1, -1)))
    return dice.choice([serve(**options)] * 14 + [
        respond(503), serve(other, fields={"ETag": '"two"'}, **options),
        serve(other, fields={"ETag": "W/" + ETAG}, **options), serve(other + b"a", **options),
        serve(other, fields={"Content-Encoding": "br"}, **options),
        serve(other, ranges=False, **options), serve(shift=dice.choice([-1, 1, 999]), **options)])


def test_bytes_of_two_versions_are_never_joined(start, legs):
    dice = random.Random(os.environ.get("RETRYD_TEST_SEED", "0") + legs.protocol)
    sidecar = start(settings={"budget.ratio": "off", "breaker.failures": "off",
                              "backoff.base": "1ms", "log.access": "all"})
    wholes = 0
    for turn in range(40):
        first, rests = random_step(dice, True), [random_step(dice, False) for _ in range(4)]

        def step(peer, request, first=first, rests=rests):
            is_resume = request.field("If-Range")
            (first if not is_resume else rests.pop() if rests else serve())(peer, request)
        sidecar.service.plays(step)
        low, high = dice.choice([(0, len(FILE)), (dice.randrange(SOME), len(FILE) - 1 - turn)])
        fields = {"Range": f"bytes={low}-{high - 1}"} if high < len(FILE) else {}
        response = legs.get(sidecar, f"/{turn}", fields)
        if response.status == 502:  # every attempt was cut before its head could be relayed
            continue
        assert FILE[low:high].startswith(response.body), turn
        assert response.complete == (len(response.body) == high - low), turn
        wholes += response.complete
    lines = logged(sidecar, 40)
    assert wholes >= 5 and sum(line.get("stop") == "mismatch" for line in lines) >= 5


NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; sendfile on;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp;
    scgi_temp_path tmp;
    server { listen 127.0.0.1:%d; root .; }
}
"""


def write_large_file(path, size):
    """Holes keep it cheap, and a mark in each 50 kB shows a misplaced piece."""
    with path.open("wb") as file:
        for offset in range(0, size, 50_000):
            file.seek(offset)
            file.write(b"%d" % offset)
        file.truncate(size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


def test_curl_downloads_200_mb_while_nginx_is_killed_twice(start_sidecar, cleanup, free_port,
                                                           tmp_path):
    address = ("127.0.0.1", free_port())
    (tmp_path / "nginx.conf").write_text(NGINX_CONF % address[1])
    expected = write_large_file(tmp_path / "file", 200_000_000)
    cleanup.callback((tmp_path / "file").unlink)

    def start_nginx():
        command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        nginx = cleanup.enter_context(Process("nginx", command, env=ENVIRONMENT))
        nginx.wait_until_listening(address)
        return nginx

    nginx, digest = start_nginx(), hashlib.sha1()
    sidecar = start_sidecar(to=addresses.url_of(address),
                            env=preloading(build_library(SCRIPTS / "splice_count.c", tmp_path)))
    with memory_grows_less_than(8 * MIB, sidecar), Process(
            "curl", ["curl", "-sS", "--max-time", 60, sidecar.url + "/file"], env=ENVIRONMENT,
            stdout=subprocess.PIPE) as curl:
        for megabyte in range(200):
            if megabyte in (20, 110):
                nginx.kill()
                nginx = start_nginx()
            digest.update(curl.process.stdout.read(1_000_000))
        assert curl.process.stdout.read() == b"" and curl.process.wait() == 0
    assert digest.digest() == expected
    assert logged(sidecar, 1)[0]["resumes"] == 2
    sidecar.stop()
    # A byte is spliced twice: into a pipe, and out of it.
    assert int(re.search(r"spliced (\d+)", sidecar.stderr)[1]) / 2 > 150_000_000
