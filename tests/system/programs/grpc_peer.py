"""grpc_peer.py serve PORT [CERT KEY], or call ADDRESS [CA]: the same as grpc_peer.js, in grpcio."""

import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

cancelled = threading.Event()
tried = set()


def unary(request, context):
    context.send_initial_metadata([each for each in context.invocation_metadata()
                                   if each[0] == "note-bin"])
    context.set_trailing_metadata([("size", str(len(request)))])
    return request


def fail_once(request, context):
    if request not in tried:
        tried.add(request)
        context.abort(grpc.StatusCode.UNAVAILABLE, "not yet: 100%")
    return b"done"


def watch(_, context):
    context.add_callback(cancelled.set)
    yield b"first"
    cancelled.wait(60)


def serve(port, cert=None, key=None):
    server = grpc.server(ThreadPoolExecutor(8), compression=grpc.Compression.Gzip)
    one_to_one = grpc.unary_unary_rpc_method_handler
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test.Service", {
        "Unary": one_to_one(unary), "Read": one_to_one(fail_once), "Write": one_to_one(fail_once),
        "Cancelled": one_to_one(lambda *_: b"yes" if cancelled.wait(10) else b"no"),
        "Hang": one_to_one(lambda *_: threading.Event().wait(60)),
        "Join": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"".join(requests)),
        "Split": grpc.unary_stream_rpc_method_handler(lambda request, _: iter(request.split())),
        "Watch": grpc.unary_stream_rpc_method_handler(watch),
        "Chat": grpc.stream_stream_rpc_method_handler(lambda requests, _: requests),
    })])
    if cert:
        server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials(
            [(Path(key).read_bytes(), Path(cert).read_bytes())]))
    else:
        server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


def chat(method):
    """Each message waits for the answer to the one before."""
    outbox = queue.Queue()
    outbox.put(b"x")
    for answer in method(iter(outbox.get, None)):
        outbox.put(answer + b"x" if len(answer) < 3 else None)
    return answer


def call(address, ca=None):
    options = {"options": [("grpc.enable_http_proxy", 0)], "compression": grpc.Compression.Gzip}
    channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(Path(ca).read_bytes()),
                                  **options) if ca else grpc.insecure_channel(address, **options)

    def ask(name, request=b"", **options):
        try:
            return channel.unary_unary(f"/test.Service/{name}")(request, **options).decode()
        except grpc.RpcError as error:
            return f"{error.code().value[0]} {error.details() if name == 'Write' else ''}".strip()

    large = bytes(range(256)) * 4096
    answer, state = channel.unary_unary("/test.Service/Unary").with_call(
        large, metadata=[("note-bin", b"\0\xff")])
    print("unary", int(answer == large), dict(state.initial_metadata())["note-bin"].hex(),
          dict(state.trailing_metadata())["size"])
    print("join", channel.stream_unary("/test.Service/Join")(iter([b"a", b"b", b"c"])).decode())
    print("split", b",".join(channel.unary_stream("/test.Service/Split")(b"a b c")).decode())
    print("chat", chat(channel.stream_stream("/test.Service/Chat")).decode())
    watching = channel.unary_stream("/test.Service/Watch")(b"")
    first = next(watching).decode()
    watching.cancel()
    print("cancel", first, ask("Cancelled"))
    print("deadline", ask("Hang", timeout=0.2))
    print("read", ask("Read", b"read"))
    print("write", ask("Write", b"write"))
    print("missing", ask("Missing"))


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
