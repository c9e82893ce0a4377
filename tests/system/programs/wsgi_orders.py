"""A WSGI application that is slow enough to have an accept queue, and notes each order."""

import time


def take(environ, start_response):
    with open("orders", "ab") as orders:
        orders.write(environ["wsgi.input"].read() + b"\n")
    time.sleep(0.02)
    start_response("200 OK", [("Content-Length", "0")])
    return []
