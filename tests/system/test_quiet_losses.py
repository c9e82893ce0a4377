"""Ways in which an answer could be wrong, or a secret be logged, with no sign of it."""

import pytest
from harness.transports import first_log_line, over

from harness import Gate, close, sequence, unfinished

pytest_plugins = ["harness.transports"]


@over("unix")
def test_an_http_1_0_client_on_a_unix_socket_can_tell_a_cut_body(start_pair):
    sidecar, service = start_pair()
    gate = Gate()
    service.plays(sequence(unfinished(b"half"), gate, close()))
    client = sidecar.connect().send_request(version="HTTP/1.0")
    response = client.read_head()
    gate.release()
    with pytest.raises(ConnectionError):
        client.read_body(response, until_close=True)


def test_a_service_that_sends_trailers_only_on_request_learns_of_the_request(sidecar, upstream):
    sidecar.get("/", {"TE": "trailers", "Connection": "TE"})
    assert upstream.received[0].field("TE") == "trailers"


def test_a_fragment_is_no_more_logged_than_a_query(start_sidecar):
    sidecar = start_sidecar({"log.access": "all"})
    sidecar.get("/p#access_token=secret")
    assert "secret" not in first_log_line(sidecar)["path"]
