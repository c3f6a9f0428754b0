"""A relay on loopback that holds every byte back, as a network does."""

import queue
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

from tests.services.process import LOOPBACK

DELAYS = (0, 1, 20)
"""Milliseconds for a round trip."""

_PIECE_BYTES = 256 << 10
# About Linux's largest TCP window, 6 MB, may be on its way.
_PIECES_IN_FLIGHT = 24


@contextmanager
def delayed(port, milliseconds):
    """Another port for the server at `port`, with this time for a round trip."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(milliseconds / 1000)  # TCP's handshake.
            with socket.create_connection((LOOPBACK, port)) as server:
                answers = _started(_carry, server, self.request, milliseconds / 2000)
                _carry(self.request, server, milliseconds / 2000)
                answers.join()

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Server((LOOPBACK, 0), Handler) as relay:
        _started(relay.serve_forever, 0.02)
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def _started(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _carry(source, sink, seconds):
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    pieces = queue.Queue(_PIECES_IN_FLIGHT)
    delivery = _started(_deliver, pieces, sink)
    with suppress(OSError):
        while piece := source.recv(_PIECE_BYTES):
            pieces.put((time.monotonic() + seconds, piece))
    pieces.put(None)
    delivery.join()


def _deliver(pieces, sink):
    for due, piece in iter(pieces.get, None):
        if (wait := due - time.monotonic()) > 0:
            time.sleep(wait)
        with suppress(OSError):
            sink.sendall(piece)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
