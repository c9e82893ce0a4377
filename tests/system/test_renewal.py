"""Certificates that change on disk, with no signal."""

import shutil

import pytest

from harness import reply, wait_until
from harness.tls import common_name

pytest_plugins = ["harness.tls"]


@pytest.fixture
def publish(certificates, tmp_path):
    """Updates tmp_path as the kubelet does a secret: a new folder, then one swap of a link."""
    def swap(version, name, authority):
        (tmp_path / version).mkdir()
        for file, source in (("crt", certificates.cert(name)), ("key", certificates.key(name)),
                             ("ca", certificates.cert(authority))):
            shutil.copy(source, tmp_path / version / file)
            if not (tmp_path / file).is_symlink():
                (tmp_path / file).symlink_to(f"..data/{file}")
        (tmp_path / "..new").symlink_to(version)
        (tmp_path / "..new").rename(tmp_path / "..data")
    return swap


def files(section, folder):
    return {f"{section}.cert_file": folder / "crt", f"{section}.key_file": folder / "key"}


def test_a_secret_renews_both_legs_and_leaves_edited_settings_alone(
        start_sidecar, start_upstream, certificates, publish, tmp_path):
    service = start_upstream(tls=certificates.server(mutual=True))
    service.plays(lambda connection, request: reply(200, common_name(connection.socket))(
        connection, request))
    publish("1", "server", "ca")
    sidecar = start_sidecar({**files("listen", tmp_path), **files("upstream", tmp_path),
                             "upstream.ca_file": tmp_path / "ca"}, to=service, ini="")
    sidecar.tls = certificates.client()
    old = sidecar.connect()
    assert old.get().body == b"server"
    sidecar.ini.write_text("[retry]\nmax_attempts = 1\n")
    publish("2", "renewed", "ca")
    wait_until(lambda: common_name(sidecar.connect().socket) == "renewed", patience=10,
               interval=0.2)
    wait_until(lambda: old.get().body == b"renewed", patience=10, interval=0.2)
    service.plays(reply(503), reply(200))
    assert sidecar.get().attempts == 2


def test_authorities_renew_while_half_a_pair_keeps_the_old_one(
        start_observed, start_upstream, certificates, publish, tmp_path):
    publish("1", "server", "other-ca")
    trusted = shutil.copy(certificates.cert("other-ca"), tmp_path / "trusted")
    sidecar = start_observed({**files("listen", tmp_path), "upstream.ca_file": trusted},
                             to=start_upstream(tls=certificates.server()))
    sidecar.tls = certificates.client()
    assert sidecar.get().stop == "tls"
    shutil.copy(certificates.cert("renewed"), tmp_path / "crt")
    shutil.copy(certificates.cert("ca"), trusted)
    sidecar.wait_for_stderr("renewed the certificates")
    sidecar.admin.when("stale_certificates", 1)
    assert (common_name(sidecar.connect().socket), sidecar.get().status) == ("server", 200)
    shutil.copy(certificates.key("renewed"), tmp_path / "key")
    sidecar.wait_for_stderr("renewed the certificates", 2)
    assert common_name(sidecar.connect().socket) == "renewed"
    assert sidecar.admin.metrics().sum("stale_certificates") == 0
    assert sidecar.stderr.count("does not match") == 1


def test_a_dropped_authority_shuts_its_clients_out(start_serving, certificates, publish, tmp_path):
    publish("1", "server", "ca")
    sidecar = start_serving({"listen.client_ca_file": tmp_path / "ca"})
    sidecar.tls = certificates.client("client")
    assert sidecar.get().status == 200
    publish("2", "server", "other-ca")
    sidecar.wait_for_stderr("renewed the certificates")
    with pytest.raises(OSError):
        sidecar.get()


def test_a_renewal_keeps_the_systems_roots(start_sidecar, start_upstream, certificates, publish,
                                           tmp_path):
    service = start_upstream(tls=certificates.server(mutual=True))
    publish("1", "server", "ca")
    sidecar = start_sidecar(files("upstream", tmp_path), to=service,
                            env={"SSL_CERT_FILE": str(tmp_path / "ca")})
    publish("2", "renewed", "other-ca")
    sidecar.wait_for_stderr("renewed the certificates")
    assert sidecar.get().status == 200
