"""HTTP/1 messages: those that were read, and the bytes of those to send."""

import re

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
FIELD = re.compile(r"([^:]+):[ \t]*([^\r]*[^ \t\r]|)[ \t]*\r\n")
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
    """The lines are known to be well formed."""
    return FIELD.findall(lines)


def split_head(head, start_line):
    """The parts of the start line, and the lines after it."""
    if match := start_line.match(head):
        return match.groups(), head[match.end():]
    raise Malformed(f"malformed start line: {head.splitlines()[0]!r}")


class Message:
    """What requests and responses share. Fields and trailers are lists of (name, value)."""

    body = b""
    complete = False

    def __init__(self, lines):
        self.fields, self.trailers = split_fields(lines), []
        self._by_name = {name.lower(): value for name, value in self.fields}
        self._has_repeats = len(self._by_name) < len(self.fields)

    def values(self, name):
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def field(self, name):
        """The value of a field that may come once at most, or None."""
        if self._has_repeats and (count := len(self.values(name))) > 1:
            raise Malformed(f"{name} came {count} times")
        return self._by_name.get(name.lower())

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
        if coding is not None and "content-length" in self._by_name:
            raise Malformed("framed in two ways")
        return coding is not None and coding.lower().endswith("chunked")


class Request(Message):
    LINE = re.compile(rf"({TOKEN}) ([^\0-\x20]+) (HTTP/1\.[01])\r\n")

    def __init__(self, head):
        (self.method, self.target, self.version), lines = split_head(head, self.LINE)
        super().__init__(lines)

    def __repr__(self):
        return f"<{self.method} {self.target} {self.fields} {self.body[:200]!r}>"

    @property
    def attempt(self):
        return self.number("Retryd-Attempt")


class Response(Message):
    LINE = re.compile(r"(HTTP/1\.[01]) ([1-9][0-9][0-9]) ([^\0\r\n]*)\r\n")

    def __init__(self, head):
        (self.version, status, self.reason), lines = split_head(head, self.LINE)
        super().__init__(lines)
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
