"""HTTP/1 messages: those that were read, and the bytes of those to send."""

import re

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
CHUNKED = ("Transfer-Encoding", "chunked")
LAST_CHUNK = b"0\r\n\r\n"


class Malformed(AssertionError):
    """The peer wrote what a sender must not."""


def to_bytes(data):
    return data.encode("latin-1") if isinstance(data, str) else data


def to_pairs(fields):
    """Fields are given as a dict or, where a name repeats, as a list of pairs."""
    return list(fields.items() if isinstance(fields, dict) else fields)


def field_block(fields):
    return to_bytes("".join(f"{name}: {value}\r\n" for name, value in to_pairs(fields)) + "\r\n")


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), to_bytes(data))


def request_bytes(method="GET", target="/", body=None, fields=(), version="HTTP/1.1"):
    """Adds Host and, with a body, Content-Length, unless the fields have their own."""
    fields = to_pairs(fields)
    names = {name.lower() for name, _ in fields}
    if "host" not in names:
        fields.insert(0, ("Host", "service.test"))
    if body is not None and not names & {"content-length", "transfer-encoding"}:
        fields.append(("Content-Length", len(body)))
    head = to_bytes(f"{method} {target} {version}\r\n") + field_block(fields)
    return head + to_bytes(body or b"")


def split_fields(lines):
    pairs = (line.split(":", 1) for line in lines.split("\r\n") if line)
    return [(name, value.strip(" \t")) for name, value in pairs]


class Message:
    """What requests and responses share. Fields and trailers are lists of (name, value).

    The head is searched as text, since splitting every one would slow the load generators.
    """

    body = b""
    complete = False

    def __init__(self, head):
        self._head, self._lowered = head, head.lower()
        self.trailers = []

    def _match_start_line(self, pattern):
        if match := pattern.match(self._head):
            return match.groups()
        raise Malformed(f"malformed start line: {self._head.splitlines()[0]!r}")

    @property
    def fields(self):
        return split_fields(self._head.partition("\r\n")[2])

    def values(self, name):
        key, values, end = f"\n{name.lower()}:", [], 0
        while (start := self._lowered.find(key, end)) >= 0:
            end = self._head.find("\r", start)
            values.append(self._head[start + len(key):end].strip(" \t"))
        return values

    def field(self, name):
        """The value of a field that may come once at most, or None."""
        values = self.values(name)
        if len(values) > 1:
            raise Malformed(f"{name} came {len(values)} times")
        return values[0] if values else None

    def number(self, name):
        value = self.field(name)
        if value is None:
            return None
        if not (value.isascii() and value.isdigit()):
            raise Malformed(f"{name}: {value}")
        return int(value)

    @property
    def is_chunked(self):
        coding = self.field("Transfer-Encoding")
        if coding is not None and self.values("Content-Length"):
            raise Malformed("framed in two ways")
        return coding is not None and coding.lower().endswith("chunked")


class Request(Message):
    LINE = re.compile(rf"({TOKEN}) ([^\0-\x20]+) (HTTP/1\.[01])\r\n")

    def __init__(self, head):
        super().__init__(head)
        self.method, self.target, self.version = self._match_start_line(self.LINE)

    def __repr__(self):
        return f"<{self.method} {self.target} {self.fields} {self.body[:200]!r}>"

    @property
    def attempt(self):
        return self.number("Retryd-Attempt")


class Response(Message):
    LINE = re.compile(r"(HTTP/1\.[01]) ([1-9][0-9][0-9]) ([^\0\r\n]*)\r\n")

    def __init__(self, head):
        super().__init__(head)
        self.version, status, self.reason = self._match_start_line(self.LINE)
        self.status = int(status)
        self.interim = []

    def __repr__(self):
        return f"<{self.status} {self.reason} {self.fields} {self.body[:200]!r}>"

    @property
    def attempts(self):
        return self.number("Retryd-Attempts")

    @property
    def stop(self):
        return self.field("Retryd-Stop")

    @property
    def error(self):
        """The error type in Proxy-Status; None unless retryd made this response."""
        match = re.match(r"retryd; error=(\w+)", self.field("Proxy-Status") or "")
        return match[1] if match else None
