"""Requests to one bucket or server, and trying them again. They all run on the event loop."""

import asyncio
import errno
import functools
import importlib.util
import itertools
import os
import random
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, BinaryIO, NamedTuple, TypeVar

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.storage.remote.event_loop import event_loop
from batchmill.storage.remote.failures import failure_of
from batchmill.storage.remote.services import make_store, normalised, with_credentials
from batchmill.storage.secrets import WITHHELD, secret_options, secret_url

T = TypeVar("T")

# How long a request may go without a byte. It starts with the first of these that is several times
# the usual wait, and each timeout moves it on. The last try has the longest.
_PATIENCE = (0.4, 1.5, 5.0, 15.0)
_RETRIES = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 8.0
_SECONDS_PER_RETRY = 3.0  # It also gives up after this much time for each retry that is allowed.
_MOST_AT_ONCE = 96


class Stat(NamedTuple):
    """One version of an object. `tag` is its ETag or else its `time`, and empty without either."""

    size: int
    tag: str
    time: str = ""

    @classmethod
    def of(cls, meta: Mapping[str, Any]) -> "Stat":
        tag = (meta["e_tag"] or "").removeprefix("W/").strip('"')
        time = str(int(meta["last_modified"].timestamp()) or "")
        return cls(meta["size"], tag or time, time)

    def is_same(self, later: "Stat") -> bool:
        """A listing may lack the ETags that replies have."""
        return self.size == later.size and self.tag in (later.tag, later.time)


class Client:
    """`name` is what an error calls the object. Giving up is an `OSError`."""

    def __init__(self, root: str, options: dict[str, Any]) -> None:
        if importlib.util.find_spec("obstore") is None:
            raise ImportError('Reading a URL needs obstore: pip install "batchmill[remote]"')
        self.root, self._given = root, options
        self._options = with_credentials(root, normalised(root, options))
        self._retries = as_count(self._options.get("max_retries", _RETRIES), "max_retries", 0)
        self._store = functools.cache(functools.partial(make_store, root, self._options))
        self._store(_PATIENCE[1], 0)  # Checks the options.
        self._places = asyncio.Semaphore(_MOST_AT_ONCE)
        self._usual_wait = 0.25
        self._is_down = False  # It has given up, and nothing has succeeded since.

    def __reduce__(self) -> tuple[Any, ...]:
        root = secret_url(self.root)
        return client_for, (root, secret_options(self._given, lost_more=root is not self.root))

    async def get(
        self,
        key: str,
        name: str,
        span: tuple[int, int] | None,
        counts: _core.FetchCounts | None = None,
    ) -> tuple[Stat, memoryview]:
        """The bytes from and up to `span`, or all of them."""

        async def request(store: Any) -> tuple[Stat, memoryview]:
            began = time.monotonic()
            reply = await store.get_async(key, options={"range": span} if span else {})
            self._usual_wait += (time.monotonic() - began - self._usual_wait) / 16
            return Stat.of(reply.meta), memoryview(await reply.bytes_async())

        return await self._trying(request, name, counts)

    async def document(self, key: str, name: str, limit: int) -> bytes:
        """All of it as a browser would show it, or nothing if that is over `limit` bytes."""
        _, data, encoding = await self._whole(key, name, limit)
        if encoding != "gzip":
            return data
        try:
            data = zlib.decompressobj(31).decompress(data, limit + 1)
        except zlib.error as error:
            raise OSError(errno.EIO, f"the reply's gzip is damaged: {error}", name) from None
        return data if len(data) <= limit else b""

    async def _whole(self, key: str, name: str, limit: int) -> tuple[Stat, bytes, str | None]:
        async def request(store: Any) -> tuple[Stat, bytes, str | None]:
            reply = await store.get_async(key)
            stat, encoding = Stat.of(reply.meta), reply.attributes.get("Content-Encoding")
            return stat, bytes(await reply.bytes_async()) if stat.size <= limit else b"", encoding

        return await self._trying(request, name)

    async def stat(self, key: str, name: str, head: int) -> tuple[Stat, bytes]:
        """With its first bytes. Unlike HEAD, this works on a signed URL and says why it fails."""
        try:
            stat, data = await self.get(key, name, (0, head))
            return stat, bytes(data)
        except OSError as error:
            if error.errno not in (errno.ERANGE, errno.ENOTSUP):
                raise
            # An empty object has no range, and one that the range covers may be sent whole.
            stat, whole, _ = await self._whole(key, name, head)
            if stat.size > head:
                raise
            return stat, whole

    async def list(self, folder: str, name: str) -> dict[str, Stat | None]:
        """What lies directly in it, by name. A folder's ends in a slash, and has no `Stat`."""
        # obstore tries each page again, which a long listing needs to get anywhere.
        found = await self._trying(lambda s: s.list_with_delimiter_async(folder), name, inner=3)
        own = folder.rstrip("/")  # The marker of the folder itself is listed under this key.
        files = {each["path"]: Stat.of(each) for each in found["objects"] if each["path"] != own}
        folders = {f"{prefix}/": None for prefix in found["common_prefixes"]}
        files = {key: stat for key, stat in files.items() if stat.size or f"{key}/" not in folders}
        return {key[len(folder) :]: stat for key, stat in (files | folders).items()}

    async def list_below(self, folder: str, name: str) -> dict[str, Stat]:
        """The objects at any depth, by what follows the folder in their keys. The markers of
        folders are among them, without their slashes."""
        found = await self._trying(lambda s: s.list(folder).collect_async(), name, inner=3)
        stats = {each["path"][len(folder) :]: Stat.of(each) for each in found}
        return {key: stat for key, stat in stats.items() if key}

    async def put(self, key: str, name: str, data: BinaryIO) -> None:
        async def request(_: Any) -> None:
            data.seek(0)
            await self._store(600.0, 3).put_async(key, data)

        await self._trying(request, name)

    async def _trying(
        self,
        request: Callable[[Any], Awaitable[T]],
        name: str,
        counts: _core.FetchCounts | None = None,
        inner: int = 0,
    ) -> T:
        counts = counts or _core.FetchCounts()
        level = sum(5 * self._usual_wait > patience for patience in _PATIENCE[:-1])
        failing = 0.0
        for retry in itertools.count():
            allowed = min(self._retries, 2) if self._is_down else self._retries
            longest = len(_PATIENCE) - 1
            patience = _PATIENCE[longest if retry >= allowed else min(level + bool(inner), longest)]
            async with self._places:
                began = time.monotonic()
                store = self._store(patience, inner)
                counts.requests += 1
                try:
                    result = await request(store)
                except Exception as error:  # Its text must not stay as the next one's context.
                    failure = failure_of(error)
                else:
                    self._is_down = False
                    return result
            jitter = random.SystemRandom().uniform(0.5, 1)
            pause = min(_FIRST_PAUSE * 2**retry, _LONGEST_PAUSE) * jitter
            failing += time.monotonic() - began + pause
            is_late = failing > _SECONDS_PER_RETRY * (allowed + 1)
            if not failure.passing or retry >= allowed or is_late:
                break
            level += failure.code == errno.ETIMEDOUT
            counts.retries += 1
            await asyncio.sleep(pause)
        self._is_down |= failure.passing
        tries = f", in the last of {retry + 1} tries" if retry else ""
        cause = failure.cause + tries * failure.passing
        if self._given.get(WITHHELD) and not failure.passing:
            cause += (
                ". This source was pickled, and a pickle holds no credentials: open it again with "
                "its storage_options or its signed URL, or put the keys in the environment"
            )
        raise OSError(failure.code, cause, name)


def client_for(root: str, options: Mapping[str, Any]) -> Client:
    """Sources with the same settings share one, and so its connections."""
    event_loop()
    variables = [item for item in os.environ.items() if item[0].startswith(_VARIABLES)]
    key = repr((root, options, variables))
    client = _clients.pop(key, None) or Client(root, dict(options))
    _clients[key] = client
    if len(_clients) > _MOST_CLIENTS:
        _clients.pop(list(_clients)[0], None)  # noqa: RUF015  Other threads may change it.
    return client


_VARIABLES = ("AWS_", "GOOGLE_", "AZURE_", "HOME")
_MOST_CLIENTS = 64
_clients: dict[str, Client] = {}
