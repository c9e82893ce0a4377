"""The policy over HTTP/2: when a request may go again, shared connections, reloads and drains."""

import signal
import socket

import pytest

from harness import KIB, Gate, reply, sequence, stall, wait_until
from harness.bulk import noise
from harness.http2 import (answer, answer_with_body, go_away_below, hang_up, rst, silence)
from harness.observed import logged, reload
from harness.outages import by_attempt, by_target, numbered
from harness.preloading import build_library, preloading
from harness.programs import SCRIPTS
from support import addresses
from support.http2 import LARGEST, MAX_STREAMS, Error, Frame

pytest_plugins = ["harness.http2"]


def outcome(response):
    return response.status, response.attempts, response.stop


def statuses(streams):
    return [stream.read_whole().status for stream in streams]


@pytest.mark.parametrize("failure", [answer(503), rst(), rst(Error.REFUSED_STREAM), hang_up()],
                         ids=["503", "reset", "refused", "closed"])
def test_only_what_is_repeatable_is_retried(start_http2, service, failure):
    service.plays(by_attempt(failure, answer_with_body()))
    sidecar = start_http2()
    for client in sidecar.client, sidecar:
        response = client.put("/", noise(100 * KIB))
        assert (response.attempts, response.body) == (2, noise(100 * KIB))
        assert outcome(client.post("/once", b"a"))[1:] == (1, "not_idempotent")
    assert service.targets.count("/once") == 2


def test_the_last_response_is_relayed_whole(start_http2, service):
    service.plays(answer(500, noise(100 * KIB)))
    response = start_http2().client.get()
    assert (outcome(response), response.body) == ((500, 4, "attempts"), noise(100 * KIB))


def test_a_refused_stream_goes_again_if_it_is_listed_as_rejected(start_http2, service):
    service.plays(rst(Error.REFUSED_STREAM), answer())
    assert outcome(start_http2({"retry.rejected": "refused_stream"}).client.post()) == (
        200, 2, None)


def test_streams_above_a_goaway_are_resent_and_those_below_are_not(start_http2, service):
    service.plays(*[silence()] * 3, answer_with_body())
    client = start_http2({"retry.max_attempts": 1, "backoff.base": "30s",
                          "listen.workers": 1}).client
    streams = [client.start("POST", target, target) for target in numbered(3)]
    service.wait_for(3)
    first = service.received[0]
    first.connection.go_away(first.stream.id)
    resent = [stream.read_whole() for stream in streams[1:]]
    assert [(each.body, each.attempts) for each in resent] == [(b"/1", 1), (b"/2", 1)]
    answer(201)(first.stream, first)
    assert streams[0].read_whole().status == 201
    assert sorted(service.targets) == ["/0", "/1", "/1", "/2", "/2"]
    first.connection.wait_for_end()


def test_a_goaway_is_read_after_a_write_has_failed(start_http2, service, tmp_path):
    service.plays(silence(), answer_with_body())
    sidecar = start_http2({"retry.max_attempts": 1, "listen.workers": 1},
                          env=preloading(build_library(SCRIPTS / "late_send.c", tmp_path)))
    disowned = sidecar.client.start("POST", "/disowned", b"a")
    request = service.wait_for()
    request.stream.read_whole()
    unsent = sidecar.client.start("POST", "/unsent", b"<late>")
    sidecar.wait_for_stderr("holding a send")
    request.connection.go_away(0)
    addresses.reset_on_close(request.connection.socket)
    request.connection.socket.shutdown(socket.SHUT_RD)  # its thread then closes, with a reset
    assert [each.read_whole().body for each in (disowned, unsent)] == [b"a", b"<late>"]
    assert sorted(service.targets) == ["/disowned", "/disowned", "/unsent"]


@pytest.mark.parametrize("at_once", [1, 23])
def test_no_request_fails_when_stream_ids_run_out(start_http2, service, tmp_path, at_once):
    service.plays(answer_with_body())
    client = start_http2({"retry.max_attempts": 1, "listen.workers": 1}, env=preloading(
        build_library(SCRIPTS / "few_stream_ids.c", tmp_path))).client
    for batch in zip(*[iter(numbered(23))] * at_once):
        streams = [client.start("POST", target, target) for target in batch]
        assert [each.read_whole().body.decode() for each in streams] == list(batch)
    assert sorted(service.targets) == sorted(numbered(23))
    assert [len(session.streams) for session in service.sessions] == [5, 5, 5, 5, 3]
    assert max(service.sessions[0].streams) == LARGEST
    service.connections[0].wait_for_end()


def test_only_the_first_resend_is_free(start_http2, service):
    service.plays(go_away_below())
    response = start_http2({"retry.max_attempts": 3}).client.post()
    assert (response.attempts, response.stop, len(service.received)) == (3, "attempts", 4)


def test_a_goaway_cannot_disown_a_stream_that_was_answered(start_http2, service):
    service.plays(sequence(answer(103, end=False), go_away_below(), hang_up()), answer())
    assert outcome(start_http2().client.post()) == (502, 1, "not_idempotent")
    assert len(service.received) == 1


def test_nothing_is_sent_before_the_services_settings(start_http2, service):
    service.before_settings = gate = Gate()
    stream = start_http2({"upstream.connect_timeout": "20s"}).client.start("POST", "/secret")
    gate.wait_for()
    assert stream.is_silent()
    rest = service.connections[0].socket.recv(1 << 16, 2)[24:]  # MSG_PEEK, after the preface
    while rest:
        assert rest[3] != Frame.HEADERS
        rest = rest[9 + int.from_bytes(rest[:3]):]
    gate.release()
    assert stream.read_whole().status == 200


def test_a_connection_that_dies_before_its_settings_has_taken_no_request(start_http2, service):
    def die_once():
        service.before_settings = lambda: None
        service.hang_up()
    service.before_settings = die_once
    assert start_http2().client.post().status == 200
    assert len(service.received) == 1


def test_clients_share_a_connection(start_http2, service, connect):
    gate = Gate()
    service.plays(gate.then(answer()))
    sidecar = start_http2({"listen.workers": 1})
    streams = [connect(sidecar).start("POST", "/", b"a") for _ in range(4)]
    older = sidecar.connect().send_request()
    gate.wait_for(5)
    gate.release()
    assert statuses(streams) + [older.read_response().status] == [200] * 5
    assert len(service.connections) == 1


def test_more_connections_open_at_the_services_stream_limit(start_http2, service):
    gate = Gate()
    service.settings = {MAX_STREAMS: 2}
    service.plays(gate.then(answer()))
    client = start_http2().client
    streams = [client.start("POST") for _ in range(7)]
    gate.wait_for(7)
    assert max(len(session.streams) for session in service.sessions) == 2
    assert len(service.sessions) == 4
    gate.release()
    assert [outcome(stream.read_whole()) for stream in streams] == [(200, 1, None)] * 7


def test_a_service_that_allows_no_streams_draws_no_storm_of_connections(start_http2, service):
    service.settings = {MAX_STREAMS: 0}
    assert start_http2({"retry.deadline": "500ms"}).client.get().status in (502, 503, 504)
    assert not service.received and len(service.connections) < 20


def test_one_dead_connection_counts_once_for_the_breaker(start_http2, service):
    service.plays(*[silence()] * 8, answer())
    sidecar = start_http2({"breaker.failures": 3})
    streams = [sidecar.client.start("POST") for _ in range(8)]
    service.wait_for(8)
    service.hang_up()
    assert statuses(streams) == [502] * 8
    assert sidecar.admin.metrics().sum("breaker_state") == 0


def test_a_reset_cancels_the_attempt(start_http2, service):
    service.plays(silence(), answer())
    sidecar = start_http2()
    stream = sidecar.client.start()
    request = service.wait_for()
    stream.reset()
    assert request.stream.wait_for_reset() == Error.CANCEL
    assert logged(sidecar, 1)[0]["stop"] == "client_closed"
    assert sidecar.client.get().status == 200
    assert (len(service.received), len(service.connections)) == (2, 1)


def test_a_reset_closes_an_http_1_service_connection(sidecar, upstream, connect):
    upstream.plays(stall())
    stream = connect(sidecar).start("POST")
    request = upstream.wait_for()
    stream.reset()
    request.connection.wait_for_end()


def test_a_client_that_leaves_cancels_all_its_streams(start_http2, service):
    service.plays(silence())
    client = start_http2().client
    for _ in range(3):
        client.start()
    service.wait_for(3)
    client.close()
    assert [each.stream.wait_for_reset() for each in service.received] == [Error.CANCEL] * 3


def test_requests_wait_through_a_restart_unless_they_are_reset(start_http2, service):
    client = start_http2().client
    assert client.get("/before").status == 200
    service.close()
    service.connections[0].wait_for_end()
    cancelled, *streams = [client.start("POST", target, b"a") for target in numbered(20)]
    assert cancelled.is_silent(0.3)
    cancelled.reset()
    client.catch_up()
    service.open()
    assert statuses(streams) == [200] * 19
    assert sorted(service.targets[1:]) == sorted(numbered(20)[1:])


@pytest.mark.parametrize("setting, expected", [("retry.deadline", (504, 1, "deadline")),
                                               ("retry.attempt_timeout", (200, 2, None))])
def test_a_time_limit_resets_only_its_stream(start_http2, service, setting, expected):
    service.plays(answer(), silence(), answer())
    client = start_http2({setting: "600ms"}).client
    client.get()
    assert outcome(client.get()) == expected
    assert service.received[1].stream.wait_for_reset() == Error.CANCEL
    assert (client.get().status, len(service.connections)) == (200, 1)


def test_the_budget_is_earned_and_spent(start_http2, service):
    service.plays(*[answer()] * 10, answer(503))
    client = start_http2({"budget.min_per_second": 0, "budget.window": "10m"}).client
    assert [client.get().status for _ in range(10)] == [200] * 10
    assert outcome(client.get()) == (503, 3, "budget")


def test_a_hedge_wins_and_the_first_attempt_is_reset(start_http2, service):
    service.plays(by_attempt(silence(), answer()))
    assert outcome(start_http2({"hedge.after": "200ms"}).client.get()) == (200, 2, None)
    assert service.received[0].stream.wait_for_reset() == Error.CANCEL


def test_a_body_over_max_replay_is_sent_once(start_http2, service):
    service.plays(answer(503))
    response = start_http2({"limits.max_replay": "1KiB"}).client.put("/", noise(200 * KIB))
    assert (outcome(response), service.received[0].body) == (
        (503, 1, "too_large"), noise(200 * KIB))


def test_a_slow_stream_holds_up_no_other(start_sidecar, upstream, connect):
    upstream.plays(by_target({"/slow": stall(), "/retried": by_attempt(reply(503), reply(200))}))
    client = connect(start_sidecar())
    client.start("GET", "/slow")
    assert outcome(client.get("/retried")) == (200, 2, None)


def test_a_reload_reaches_the_next_stream_and_spares_the_open_one(start_http2, start_service):
    old, new, gate = start_service(), start_service(), Gate()
    old.plays(gate.then(answer(200, b"old")))
    new.plays(answer(200, b"new"))
    sidecar = start_http2(to=None, ini=f"[upstream]\nurl = {old.url}\n")
    stream = sidecar.client.start()
    gate.wait_for()
    assert reload(sidecar, f"[upstream]\nurl = {new.url}\n")
    assert sidecar.client.get().body == b"new"
    gate.release()
    assert stream.read_whole().body == b"old"
    old.connections[0].wait_for_end()


def test_a_drain_finishes_open_streams_with_their_retries(start_http2, service, connect):
    gate = Gate()
    service.plays(gate.then(answer(503)), answer())
    sidecar = start_http2()
    client, idle = sidecar.client, connect(sidecar)
    idle.catch_up()
    stream = client.start()
    gate.wait_for()
    sidecar.signal(signal.SIGTERM)
    client.wait(lambda: len(client.goaways) == 2, "the notice and the GOAWAY")
    assert client.goaways == [(LARGEST, Error.NO_ERROR), (stream.id, Error.NO_ERROR)]
    idle.wait_for_end()
    gate.release()
    assert outcome(stream.read_whole()) == (200, 2, None)
    client.wait_for_end()
    client.close()
    idle.close()
    assert sidecar.wait() == 0


def test_a_stream_that_crosses_the_drains_notice_is_served(start_http2):
    sidecar = start_http2()
    client = sidecar.client
    client.get()
    client.acknowledges_pings = False
    sidecar.signal(signal.SIGTERM)
    assert client.wait_for_goaway() == (LARGEST, Error.NO_ERROR)
    assert client.post().status == 200


def test_drain_timeout_cuts_a_stream_without_disowning_it(start_http2, service):
    service.plays(silence())
    sidecar = start_http2({"listen.drain_timeout": "200ms"})
    stream = sidecar.client.start("POST")
    service.wait_for()
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0
    wait_until(lambda: sidecar.client.ended)
    assert stream.reset_code != Error.REFUSED_STREAM
    assert all(last_id >= stream.id for last_id, _ in sidecar.client.goaways)


def test_an_own_503_comes_with_goaway(start_http2, service):
    service.close()
    client = start_http2({"breaker.failures": "off"}).client
    assert client.get().status == 503
    last_id, code = client.wait_for_goaway()
    assert last_id >= 1 and code == Error.NO_ERROR
