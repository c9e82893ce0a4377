"""What an HTTP/2 peer can make retryd spend: streams, heads, windows and floods."""

import contextlib
import struct
import time

import pytest

from harness import KIB, MIB, SANITIZED, Gate, in_background, wait_until
from harness.bulk import BLOCK, Flood, memory_grows_less_than, noise
from harness.http2 import answer, answer_with_body, silence, unread
from harness.limits import BYSTANDER, assert_others_are_served
from harness.outages import by_target
from support.http2 import (END_HEADERS, INITIAL_WINDOW, LARGEST, MAX_STREAMS, PREFACE, Error, Frame,
                           frame, head_frames, literal_block, number_frame, request_fields)

pytest_plugins = ["harness.http2"]

GET, PUT = (literal_block(request_fields(method)) for method in ("GET", "PUT"))
OPEN_HEAD = frame(Frame.HEADERS, 0, 1, GET)
PING = frame(Frame.PING, payload=bytes(8))
# One field of 4,000 bytes enters HPACK's table, and each further byte repeats it.
BOMB = b"\x40" + literal_block({"x-a": "a" * 4000})[1:] + b"\xbe" * 12000


def but_for_bystanders(step):
    chosen = by_target({BYSTANDER: answer()}, otherwise=step)
    chosen.__dict__.update(step.__dict__)
    return chosen


def for_each_stream(count, frames):
    return b"".join(map(frames, range(1, 2 * count, 2)))


def download(size):
    def step(stream, _):
        stream.send_head([(":status", 200)])
        Flood(size // MIB)(stream)
        stream.send(b"", end=True)
    return step


def wait_until_still(count):
    def stands_still():
        before = count()
        time.sleep(0.2)
        return count() == before
    wait_until(stands_still, "back-pressure")


def test_max_streams(start_http2, service):
    service.plays(silence())
    client = start_http2({"limits.max_streams": 3}).client
    client.catch_up()
    assert client.peer_settings[MAX_STREAMS] == 3
    *_, last = [client.start() for _ in range(4)]
    client.wait(lambda: last.reset_code or client.goaways, "a refusal")
    assert len(service.received) <= 3


def test_max_streams_is_256_by_default(start_http2):
    client = start_http2().client
    client.catch_up()
    assert client.peer_settings[MAX_STREAMS] == 256


def test_each_stream_counts_towards_max_connections(start_http2, service):
    gate = Gate()
    service.plays(gate.then(answer()))
    sidecar = start_http2({"limits.max_connections": 4})
    streams = [sidecar.client.start() for _ in range(4)]
    gate.wait_for(4)
    assert sidecar.get().error == "connection_limit_reached"
    assert sidecar.client.get().error == "connection_limit_reached"
    sidecar.client.wait_for_goaway()
    gate.release()
    assert [stream.read_whole().status for stream in streams] == [200] * 4
    wait_until(lambda: sidecar.get().status == 200, "room")


def test_streams_that_have_ended_count_no_more(start_http2, service):
    service.plays(by_target({"/reset": silence()}, otherwise=answer()))
    client = start_http2({"limits.max_connections": 3}).client
    for _ in range(10):
        client.start("GET", "/reset").reset()
        assert client.get().status == 200


def test_max_head_counts_decoded_fields(start_http2, service):
    client = start_http2({"limits.max_head": "16KiB"}).client
    for repeats, status in (2, 200), (4, 431), (0, 200):
        stream = client.new_stream()
        client.send(head_frames(stream.id, GET + BOMB[:len(BOMB) - 12000 + repeats], True))
        assert stream.read_whole().status == status
    stream = client.new_stream().send_message(request_fields("PUT"), b"a", {"x-a": "a" * 17000})
    assert stream.read_whole().status == 431
    assert len(service.received) == 2


def test_heads_larger_than_a_frame_and_than_nghttp2s_own_limit_pass(start_http2, service):
    fields = [(f"x-{number}", "~" * 30 * KIB) for number in range(3)]
    service.plays(answer(200, b"", fields))
    response = start_http2({"limits.max_head": "128KiB"}).client.get("/", fields)
    assert set(fields) <= set(response.fields) & set(service.received[0].fields)


FLOODS = {
    "resets": lambda: for_each_stream(
        50000, lambda id: head_frames(id, PUT, False) + number_frame(Frame.RST_STREAM, id, 8)),
    "provoked resets": lambda: for_each_stream(
        50000, lambda id: head_frames(id, PUT, False) + frame(Frame.DATA, 0, id, b"a")
        + number_frame(Frame.WINDOW_UPDATE, id, LARGEST)),
    "bad heads": lambda: for_each_stream(50000, lambda id: head_frames(id, b"\x82", True)),
    "empty CONTINUATIONs": lambda: OPEN_HEAD + frame(Frame.CONTINUATION, 0, 1) * 200000,
    "full CONTINUATIONs": lambda: OPEN_HEAD + frame(
        Frame.CONTINUATION, 0, 1, literal_block({"x-a": "a" * 16000})) * 500,
    "decoded fields": lambda: frame(Frame.HEADERS, END_HEADERS, 1, GET + BOMB),
    "PINGs": lambda: PING * 200000,
    "SETTINGS": lambda: frame(Frame.SETTINGS, payload=struct.pack(">HI", 4, 100)) * 200000,
    "empty DATA": lambda: head_frames(1, PUT, False) + frame(Frame.DATA, 0, 1) * 200000,
    "PRIORITY": lambda: for_each_stream(100000, lambda id: frame(Frame.PRIORITY, 0, id, bytes(5))),
    "unknown frames": lambda: frame(0x42) * 200000,
}


def last_goaway_code(wire):
    code = None
    with contextlib.suppress(ConnectionError):
        while True:
            head = wire.read(9)
            payload = wire.read(int.from_bytes(head[:3]))
            if head[3] == Frame.GOAWAY:
                code = int.from_bytes(payload[4:8])
    return code


def send_while_it_lasts(wire, data):
    with contextlib.suppress(ConnectionError):
        wire.send(data)


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_ends_its_connection(start_http2, kind):
    sidecar = start_http2()
    with memory_grows_less_than(16 * MIB, sidecar):
        wire = sidecar.connect()
        sending = in_background(send_while_it_lasts, wire,
                                PREFACE + frame(Frame.SETTINGS) + FLOODS[kind]())
        assert_others_are_served(sidecar.client)
        assert last_goaway_code(wire) == Error.ENHANCE_YOUR_CALM
        sending.result()
    assert_others_are_served(sidecar.client)
    assert SANITIZED or sidecar.cpu_seconds() < 2


@pytest.mark.parametrize("kind", ["PINGs", "SETTINGS"])
def test_so_does_a_flood_from_the_service(start_http2, service, kind):
    service.plays(lambda stream, _: stream.connection.send(FLOODS[kind]()), answer())
    sidecar = start_http2()
    with memory_grows_less_than(16 * MIB, sidecar):
        assert sidecar.client.post().status == 502
    assert_others_are_served(sidecar.client)


def test_a_services_frames_that_need_no_answer_are_skipped(start_http2, service):
    def flood_and_answer(stream, request):
        stream.connection.send(FLOODS["unknown frames"]())
        answer()(stream, request)
    service.plays(flood_and_answer)
    sidecar = start_http2()
    with memory_grows_less_than(4 * MIB, sidecar):
        assert sidecar.client.post().status == 200


def test_an_honest_client_may_cancel_in_bulk(start_http2, service):
    """As it does in an outage. The service's own limit is kept by changing the connection."""
    service.plays(but_for_bystanders(silence()))
    client = start_http2({"log.access": "off", "breaker.failures": "off",
                          "listen.workers": 1}).client
    for _ in range(6):
        streams = [client.start() for _ in range(200)]
        assert_others_are_served(client)
        for stream in streams:
            stream.reset()
    assert_others_are_served(client)
    assert not client.goaways
    resets = [sum(each.reset_code is not None for each in list(session.streams.values()))
              for session in service.sessions]
    assert max(resets) <= 1000 < sum(resets)


@pytest.mark.parametrize("start", [
    PREFACE[:10], PREFACE, PREFACE + frame(Frame.SETTINGS) + OPEN_HEAD,
], ids=["half a preface", "no SETTINGS", "half a head"])
def test_head_timeout(start_sidecar, start):
    wire = start_sidecar({"limits.head_timeout": "200ms"}).connect()
    wire.send(start)
    wire.read_to_end()
    assert wire.has_ended()


def test_an_idle_connection_gets_goaway(start_http2):
    client = start_http2({"limits.idle_timeout": "500ms"}).client
    assert client.get().status == 200
    assert client.wait_for_goaway()[1] == Error.NO_ERROR
    client.wait_for_end()


def test_a_stalled_upload_gets_408(start_http2):
    client = start_http2({"limits.idle_timeout": "500ms"}).client
    assert client.start("PUT", "/", b"a", end=False).read_whole().status == 408


def test_a_stalled_reader_holds_up_only_its_own_stream(start_http2, service):
    service.plays(download(32 * MIB), answer(200, BLOCK))
    sidecar = start_http2()
    with memory_grows_less_than(12 * MIB, sidecar):
        stalled = sidecar.client.start(reads=False)
        source = service.wait_for().stream
        wait_until_still(lambda: source.sent)
        assert sidecar.client.get().body == sidecar.get().body == BLOCK
    assert source.sent < 16 * MIB
    stalled.read_on()
    assert stalled.read_body(2 * MIB)[:2 * MIB] == 2 * BLOCK


def test_a_service_that_takes_no_upload_holds_up_only_that_stream(start_http2, service):
    service.plays(unread(), answer_with_body())
    sidecar = start_http2({"limits.max_replay": "0B"})
    stalled = sidecar.client.start("POST", end=False)
    service.wait_for()
    with memory_grows_less_than(12 * MIB, sidecar):
        in_background(Flood(32), stalled)
        wait_until_still(lambda: stalled.sent)
        assert sidecar.client.post("/", BLOCK).body == BLOCK
    assert stalled.sent < 16 * MIB


def test_a_client_that_opens_its_windows_and_never_reads(start_http2, service):
    service.plays(but_for_bystanders(download(32 * MIB)))
    sidecar = start_http2({"limits.idle_timeout": "1s"})
    with memory_grows_less_than(24 * MIB, sidecar):
        sidecar.connect().send(
            PREFACE + frame(Frame.SETTINGS, payload=struct.pack(">HI", INITIAL_WINDOW, LARGEST))
            + number_frame(Frame.WINDOW_UPDATE, 0, LARGEST // 2)
            + for_each_stream(8, lambda id: head_frames(id, GET, True)))
        service.wait_for(8)
        assert_others_are_served(sidecar)
        for request in service.received[:8]:
            request.stream.wait_for_reset()
    sidecar.admin.when("held_bytes", 0)


def test_unread_input_stays_within_max_buffered(start_http2, service, connect):
    """600 windows of 64 KiB would be 37 MiB."""
    service.settings = {INITIAL_WINDOW: 0}
    service.plays(but_for_bystanders(unread()))
    sidecar = start_http2({"limits.max_buffered": "4MiB", "limits.max_replay": "0B",
                           "log.access": "off"})
    clients = [connect(sidecar) for _ in range(3)]
    with memory_grows_less_than(20 * MIB, sidecar):
        for client in clients:
            for _ in range(200):
                with contextlib.suppress(ConnectionError):
                    client.start("POST", "/", BLOCK[:60 * KIB], end=False)
        assert_others_are_served(sidecar.client)
    for client in clients:
        client.close()
    sidecar.admin.when("held_bytes", 0)


def test_bytes_of_reset_streams_are_not_lost_to_the_connections_window(start_http2, service):
    service.settings = {INITIAL_WINDOW: 0}
    service.plays(but_for_bystanders(unread()))
    client = start_http2({"limits.max_replay": "0B", "log.access": "off"}).client
    client.catch_up()
    at_first = client.window
    for _ in range(at_first // (60 * KIB) + 5):
        client.start("POST", "/", BLOCK[:60 * KIB], end=False).reset()
    assert client.window >= at_first // 4


def test_trailers_need_no_window(start_http2, service, connect):
    service.plays(answer(200, noise(1000), end=False), answer())
    client = connect(start_http2(), {INITIAL_WINDOW: 1000})
    stream = client.start("POST", reads=False)
    stream.read_body(1000)
    service.received[0].stream.send_head([("x-sum", "1")], end=True)
    assert stream.read_whole().trailers == [("x-sum", "1")]
    stream.read_on()
    assert client.get().status == 200
    assert stream.frames.count(Frame.HEADERS) == 2 and stream.frames[-1] == Frame.HEADERS


def test_nor_does_the_end_of_a_response(start_http2, service, connect):
    service.plays(answer(200, noise(1000), end=False))
    stream = connect(start_http2(), {INITIAL_WINDOW: 1000}).start("POST", reads=False)
    stream.read_body(1000)
    service.received[0].stream.send(b"", end=True)
    assert len(stream.read_whole().body) == 1000


def test_a_head_for_a_closed_stream_ends_the_connection(start_http2):
    client = start_http2().client
    stream = client.start()
    stream.read_whole()
    client.send(head_frames(stream.id, GET, True))
    assert client.wait_for_goaway()[1] == Error.STREAM_CLOSED


def test_a_services_repeated_fields_cost_only_their_stream(start_http2, service):
    block = literal_block({":status": "200"}) + BOMB
    service.plays(lambda stream, _: stream.connection.send(head_frames(stream.id, block, False)))
    sidecar = start_http2({"breaker.failures": "off"})
    for _ in range(100):
        assert sidecar.client.post().status == 502
    assert len(service.sessions) == 1
    assert SANITIZED or sidecar.cpu_seconds() < 1


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own allocator")
def test_a_connection_takes_under_40_kib_however_many_streams_it_has_had(start_http2, connect):
    sidecar = start_http2()
    sidecar.client.get()
    before = sidecar.exact_resident_bytes()
    for client in [connect(sidecar) for _ in range(100)]:
        assert client.get().status == 200
    for _ in range(500):
        client.get()
    assert sidecar.exact_resident_bytes() - before < 100 * 40 * KIB


def large_field(target):
    """Of a byte that Huffman's code would lengthen, so that it is as large on the wire."""
    return {"x-large": target + "~" * (40 * KIB)}


def test_heads_that_wait_for_a_slow_client_stay_whole(start_http2, service):
    gate, targets = Gate(), [f"/{number}" for number in range(60)]
    service.plays(gate.then(
        lambda stream, request: answer(200, fields=large_field(request.target))(stream, request)))
    sidecar = start_http2()
    streams = [sidecar.client.start("GET", target) for target in targets]
    gate.wait_for(len(targets))
    with sidecar.client.changed:  # which its reader needs
        gate.release()
        time.sleep(0.3)
    for target, stream in zip(targets, streams):
        assert stream.read_whole().field("x-large") == large_field(target)["x-large"]


def test_so_do_heads_that_wait_for_a_slow_service(start_http2, service):
    targets = [f"/{number}" for number in range(60)]
    sidecar = start_http2()
    assert sidecar.client.get().status == 200
    with service.sessions[0].changed:
        streams = [sidecar.client.start("GET", target, None, large_field(target))
                   for target in targets]
        sidecar.client.catch_up()
    assert [stream.read_whole().status for stream in streams] == [200] * len(targets)
    assert {each.target: each.field("x-large") for each in service.received[1:]} == {
        target: large_field(target)["x-large"] for target in targets}
