"""Sessions whose certificates expire, by retryd's clock, well within a session's own two hours."""

import os
import ssl

import pytest

from harness import close, reply, sequence
from harness.preloading import faking_time
from harness.tls import AUTHORITY, LOCAL_NAMES, VERSIONS

pytest_plugins = ["harness.tls"]

# The minutes at which a session is resumed, and so renewed, and one by which the hour is over.
VALID, EXPIRED = (0, 20, 40, 50), 61
CHAINS = pytest.mark.parametrize("name", ["brief", "under-brief-intermediate", "under-brief-root"])
NO_POOL = {"Connection": "close"}


@pytest.fixture(scope="module")
def roots(certificates):
    """Issues the chains, in each of which one certificate has an hour left."""
    certificates.issue("brief", LOCAL_NAMES, hours_left=1)
    for authority, signer in ("brief-intermediate", "ca"), ("brief-root", "brief-root"):
        certificates.issue(authority, AUTHORITY, by=signer, hours_left=1)
        certificates.issue(f"under-{authority}", LOCAL_NAMES, by=authority)
    certificates.append("under-brief-intermediate", "brief-intermediate")
    certificates.append("brief-root", "ca")
    return certificates.cert("brief-root")


class Clock:
    def __init__(self, folder):
        self._file = folder / "offset"
        self.env = {**faking_time(), "FAKETIME_TIMESTAMP_FILE": str(self._file),
                    "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        self.set(0)

    def set(self, minutes):
        self._file.with_name("draft").write_text(f"+{minutes}m\n")
        os.replace(self._file.with_name("draft"), self._file)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture(params=["1.2", "1.3", "1.2 cache", "1.3 cache"])
def resume_until_expiry(request, start_serving, certificates, roots, clock, tmp_path):
    """Resumes at each valid time, and gives a function that tries once more, too late."""
    def run(settings, name=None):
        options = "-SessionTicket" if "cache" in request.param else "SessionTicket"
        (tmp_path / "openssl.cnf").write_text(
            "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = own\n"
            f"[own]\nOptions = {options}\n")
        sidecar = start_serving({**settings, "log.access": "off"},
                                env={**clock.env, "OPENSSL_CONF": str(tmp_path / "openssl.cnf")})
        version = ssl.TLSVersion.TLSv1_3 if "1.3" in request.param else ssl.TLSVersion.TLSv1_2
        sidecar.tls = certificates.client(name, version)
        session = None

        def resumes_at(minutes):
            nonlocal session
            clock.set(minutes)
            client = sidecar.connect(session=session)
            assert client.get().status == 200
            session = client.socket.session
            return client.socket.session_reused
        assert [resumes_at(minutes) for minutes in VALID] == [False, True, True, True]
        return lambda: resumes_at(EXPIRED)
    return run


@CHAINS
def test_a_client_cannot_resume_past_its_chain(resume_until_expiry, roots, upstream, name):
    resumes = resume_until_expiry({"listen.client_ca_file": roots}, name)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        resumes()
    assert len(upstream.received) == len(VALID)


@pytest.mark.parametrize("name", ["brief", "under-brief-intermediate"])
def test_a_client_cannot_resume_past_retryds_chain(resume_until_expiry, certificates, name):
    assert not resume_until_expiry(certificates.identity("listen", name))()


@pytest.fixture
def answer_after_expiry(start_trusting, start_upstream, roots, clock):
    """The service tells whether the connection was resumed."""
    def tell(connection, request):
        sequence(reply(200, str(connection.socket.session_reused), NO_POOL), close())(
            connection, request)

    def run(tls, settings):
        sidecar = start_trusting(start_upstream(tls=tls).plays(tell), {
            **settings, "upstream.ca_file": roots, "log.access": "off"}, env=clock.env)

        def answer_at(minutes):
            clock.set(minutes)
            return sidecar.get()
        assert [answer_at(minutes).body for minutes in VALID] == [b"False"] + [b"True"] * 3
        return answer_at(EXPIRED)
    return run


@VERSIONS
@CHAINS
def test_retryd_does_not_resume_past_the_services_chain(answer_after_expiry, certificates, version,
                                                        name):
    response = answer_after_expiry(certificates.server(name, version), {})
    assert (response.status, response.error) == (502, "tls_certificate_error")


@VERSIONS
def test_retryd_does_not_resume_past_its_own_certificate(answer_after_expiry, certificates,
                                                         version):
    response = answer_after_expiry(certificates.server(version=version, mutual=True),
                                   certificates.identity("upstream", "brief"))
    assert response.body == b"False"
