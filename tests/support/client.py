"""A client that sends exactly the bytes that it is given."""

from . import addresses
from .messages import Response, request_bytes
from .wire import Wire


class Requester:
    """Shorthands for a class that has request(method, target, body, fields)."""

    def get(self, target="/", fields=()):
        return self.request("GET", target, None, fields)

    def post(self, target="/", body=b"", fields=()):
        return self.request("POST", target, body, fields)

    def put(self, target="/", body=b"", fields=()):
        return self.request("PUT", target, body, fields)


class Client(Wire, Requester):
    def __init__(self, address, tls=None, server_name="localhost", session=None):
        sock = addresses.connect(address)
        if tls:
            sock = tls.wrap_socket(sock, server_hostname=server_name, session=session)
        super().__init__(sock)

    def send_request(self, *args, **kwargs):
        """Takes the arguments of request_bytes."""
        self.send(request_bytes(*args, **kwargs))
        return self

    def read_head(self):
        """The next head, which may be a 1xx."""
        return self.read_head_of(Response)

    def read_response(self, method="GET"):
        """The final response, with any 1xx before it in .interim."""
        interim = []
        while (response := self.read_head()).status < 200 and response.status != 101:
            interim.append(response)
        response.interim = interim
        if method == "HEAD" or response.status in (101, 204, 304):
            return response
        return self.read_body(response, until_close=True)

    def request(self, method, *args, **kwargs):
        return self.send_request(method, *args, **kwargs).read_response(method)
