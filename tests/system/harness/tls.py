"""Certificates, and other people's TLS servers. A test module names this in pytest_plugins."""

import os
import ssl
import subprocess

import pytest

from support import addresses

from .programs import serve

VERSIONS = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3],
                                   ids=["1.2", "1.3"])
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
LOCAL_NAMES = "subjectAltName=DNS:localhost,DNS:service.test,IP:127.0.0.1,IP:::1"
AUTHORITY = "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign"


class Certificates:
    """Each is NAME.crt and NAME.key, and has NAME as its common name."""

    def __init__(self, folder):
        self.folder = folder
        for root in "ca", "other-ca":
            self.issue(root, AUTHORITY, by=root)
        self.issue("intermediate", AUTHORITY)
        for name in "server", "renewed", "client":
            self.issue(name, LOCAL_NAMES)
        self.issue("wrong-name", "subjectAltName=DNS:other.test")
        self.issue("expired", LOCAL_NAMES, days=0)
        self.issue("stranger", LOCAL_NAMES, by="other-ca")
        self.issue("self-signed", LOCAL_NAMES, by="self-signed")
        self.issue("chained", LOCAL_NAMES, by="intermediate")
        self.append("chained", "intermediate")

    def append(self, name, other):
        with open(self.cert(name), "a") as chain:
            chain.write(self.cert(other).read_text())

    def openssl(self, *args, wrapper=()):
        subprocess.run([*wrapper, "openssl", *map(str, args)], cwd=self.folder,
                       capture_output=True, check=True)

    def issue(self, name, extensions, by="ca", days=2, hours_left=None):
        (self.folder / "extensions").write_text(extensions)
        self.openssl("req", *NEW_KEY, "-keyout", self.key(name), "-subj", f"/CN={name}",
                     "-out", "request")
        signer = ["-key", self.key(by)] if by == name else [
            "-CA", self.cert(by), "-CAkey", self.key(by)]
        backdating = ["faketime", "-f", f"-{24 * days - hours_left}h"] if hours_left else []
        self.openssl("x509", "-req", "-in", "request", *signer, "-days", days,
                     "-extfile", "extensions", "-out", self.cert(name), wrapper=backdating)

    def cert(self, name):
        return self.folder / f"{name}.crt"

    def key(self, name):
        return self.folder / f"{name}.key"

    def identity(self, section, name):
        """As settings."""
        return {f"{section}.cert_file": self.cert(name), f"{section}.key_file": self.key(name)}

    def server(self, name="server", version=None, mutual=False):
        context = self._context(ssl.PROTOCOL_TLS_SERVER, name, version)
        context.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
        return context

    def client(self, name=None, version=None):
        return self._context(ssl.PROTOCOL_TLS_CLIENT, name, version)

    def _context(self, side, name, version):
        context = ssl.SSLContext(side)
        context.load_verify_locations(self.cert("ca"))
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        if name:
            context.load_cert_chain(self.cert(name), self.key(name))
        if version:
            context.minimum_version = context.maximum_version = version
        return context


def common_name(tls_socket):
    return tls_socket.getpeercert()["subject"][0][0][1]


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def start_trusting(start_sidecar, certificates):
    """A sidecar that trusts the tests' authority on the upstream leg."""
    def start(to, settings=None, **options):
        return start_sidecar({"upstream.ca_file": certificates.cert("ca"), **(settings or {})},
                             to=to, **options)
    return start


@pytest.fixture
def start_serving(start_sidecar, certificates):
    """A sidecar that serves TLS, and whose own requests use it."""
    def start(settings=None, **options):
        sidecar = start_sidecar({**certificates.identity("listen", "server"), **(settings or {})},
                                **options)
        sidecar.tls = certificates.client()
        return sidecar
    return start


@pytest.fixture
def start_tls_server(cleanup):
    """Runs a command that listens at the port, and gives its URL."""
    def start(port, *command, env=None, **options):
        return addresses.url_of(serve(cleanup, port, *command, env=env, **options), secure=True)
    return start


@pytest.fixture
def start_tls_nginx(start_tls_server, certificates, free_port, tmp_path):
    """Demands a client certificate, and answers with what it saw of the connection."""
    def start(protocol):
        port = free_port()
        temporary = "".join(f"{kind}_temp_path {kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (tmp_path / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log off; keepalive_timeout 0; {temporary} server {{
                listen 127.0.0.1:{port} ssl;
                ssl_protocols {protocol};
                ssl_certificate {certificates.cert("server")};
                ssl_certificate_key {certificates.key("server")};
                ssl_client_certificate {certificates.cert("ca")};
                ssl_verify_client on;
                return 200 "$ssl_protocol $ssl_server_name $ssl_client_s_dn $ssl_session_reused";
            }} }}""")
        return start_tls_server(port, "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr",
                                env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    return start


@pytest.fixture
def lax_system(tmp_path):
    """The environment of a system whose OpenSSL allows every old protocol."""
    (tmp_path / "openssl.cnf").write_text(
        "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = lax\n"
        "[lax]\nMinProtocol = TLSv1\nCipherString = DEFAULT@SECLEVEL=0\n")
    return {"OPENSSL_CONF": str(tmp_path / "openssl.cnf")}
