"""A proxy on loopback that stands for a network: it adds latency, limits speed, and fails."""

import contextlib
import io
import re
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_PIECE = 256 << 10
_CANNED = {
    "503": b"503 Slow Down",
    "429": b"429 Too Many Requests",
    "redirect": b"302 Found\r\nLocation: %(elsewhere)b",
}


@dataclass
class Request:
    method: str
    target: str
    began: float
    ended: float = float("inf")
    sent: int = 0  # Bytes of the reply's body.


class Link(socketserver.ThreadingTCPServer):
    """Passes HTTP requests on to `upstream`, a port. Its attributes may be changed at any time.

    `fault` gives each request's fate: None, "503", "429", "redirect", "reset", "short" (half of the
    body), "stall" (before the reply), "pause" (inside the body) or "whole" (`Range` is ignored).
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, upstream: int) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port: int = self.server_address[1]
        self.upstream = upstream
        self.latency = 0.0
        self.stall_seconds = 10.0
        self.each_rate = self.total_rate = float("inf")  # Bytes a second.
        self.fault: Callable[[Request], str | None] = lambda request: None
        self.requests: list[Request] = []
        self._free_at = 0.0
        self._lock = threading.Lock()

    def turn(self, size: int) -> float:
        """When the link as a whole will have carried that many more bytes."""
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic()) + size / self.total_rate
            return self._free_at

    def rounds(self) -> int:
        """The longest chain of requests, each of which began after the one before had ended."""
        count, free = 0, 0.0
        for request in sorted(self.requests, key=lambda request: request.ended):
            if request.began >= free:
                count, free = count + 1, request.ended
        return count


@contextlib.contextmanager
def linked(upstream: int) -> Iterator[Link]:
    with Link(upstream) as link:
        threading.Thread(target=link.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield link
        finally:
            link.shutdown()


class _Connection(socketserver.StreamRequestHandler):
    server: Link
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream,
            upstream.makefile("rb") as replies,
        ):
            while (head := _head(self.rfile)) and self._pass_on(head, upstream, replies):
                pass

    def _pass_on(self, head: bytes, upstream: socket.socket, replies: io.BufferedIOBase) -> bool:
        """Gives whether the connection stays open."""
        link, (method, target, _) = self.server, head.decode().split(" ", 2)
        link.requests.append(request := Request(method, target, time.monotonic()))
        fault, body = link.fault(request), self.rfile.read(_length(head) or 0)
        time.sleep(link.stall_seconds if fault == "stall" else link.latency)
        if fault == "reset":
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.request.close()
            return False
        if fault in _CANNED:
            elsewhere = f"http://127.0.0.1:{link.upstream}{target}".encode()
            status = _CANNED[fault] % {b"elsewhere": elsewhere}
            self.request.sendall(b"HTTP/1.1 %b\r\nContent-Length: 0\r\n\r\n" % status)
            return True
        if fault == "whole":
            head = re.sub(rb"(?im)^range:.*\n", b"", head)
        upstream.sendall(head + body)
        reply = _head(replies)
        request.ended = time.monotonic()
        self.request.sendall(reply)
        pieces = () if method == "HEAD" else _body(replies, _length(reply))
        for piece in pieces:
            now = time.monotonic()
            time.sleep(max(link.turn(len(piece)) - now, len(piece) / link.each_rate))
            if fault in ("short", "pause"):
                self.request.sendall(piece[: len(piece) // 2])
                time.sleep(link.stall_seconds if fault == "pause" else 0)
                return False
            request.sent += len(piece)
            request.ended = time.monotonic()
            self.request.sendall(piece)
        return bool(reply)


def _head(stream: io.BufferedIOBase) -> bytes:
    lines = [stream.readline()]
    while lines[-1].strip():
        lines.append(stream.readline())
    return b"".join(lines)


def _length(head: bytes) -> int | None:
    """None if the body comes in chunks."""
    found = re.search(rb"(?im)^content-length: *(\d+)", head)
    return int(found[1]) if found else None if b"chunked" in head else 0


def _body(stream: io.BufferedIOBase, size: int | None) -> Iterator[bytes]:
    while size is None:
        line = stream.readline()
        chunk = int(line.strip() or b"0", 16)
        yield line + stream.read(chunk + 2)
        size = None if chunk else 0
    while size and (piece := stream.read(min(size, _PIECE))):
        size -= len(piece)
        yield piece
