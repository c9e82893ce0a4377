"""A TLS 1.2 client that seals its own records, to send what no TLS library would."""

import contextlib
import hmac
import ssl
import struct

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support import addresses
from support.wire import Wire

HANDSHAKE, TLS_1_2 = 22, 0x0303
SERVER_RANDOM = slice(11, 43)


def expand(secret, seed, size):
    """The pseudorandom function of RFC 5246, section 5."""
    link, output = seed, b""
    while len(output) < size:
        link = hmac.digest(secret, link, "sha256")
        output += hmac.digest(secret, link + seed, "sha256")
    return output


class RecordWriter(Wire):
    def __init__(self, address, certificates, folder):
        super().__init__(addresses.connect(address))
        context = certificates.client(version=ssl.TLSVersion.TLSv1_2)
        context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
        context.keylog_filename = folder / "keys"
        server_random = self._shake_hands(context)[SERVER_RANDOM]
        client_random, secret = map(bytes.fromhex, (folder / "keys").read_text().split()[-2:])
        keys = expand(secret, b"key expansion" + server_random + client_random, 40)
        self._cipher, self._salt, self._sealed = AESGCM(keys[:16]), keys[32:36], 0

    def handshake_record(self, content):
        self._sealed += 1
        number = struct.pack(">Q", self._sealed)
        covered = number + struct.pack(">BHH", HANDSHAKE, TLS_1_2, len(content))
        body = number + self._cipher.encrypt(self._salt + number, content, covered)
        return struct.pack(">BHH", HANDSHAKE, TLS_1_2, len(body)) + body

    def _shake_hands(self, context):
        """Returns what the server sent."""
        incoming, outgoing, heard = ssl.MemoryBIO(), ssl.MemoryBIO(), b""
        tls = context.wrap_bio(incoming, outgoing, server_hostname="localhost")
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                tls.do_handshake()
                return heard
            self.send(outgoing.read())
            heard += (data := self.read_some())
            incoming.write(data)
