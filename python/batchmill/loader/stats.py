"""What a loader has done, and what that says about its speed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

COUNTERS = (
    "batches",
    "rows",
    "bytes",
    "blocks_decoded",
    "bytes_decoded",
    "bytes_fetched",
    "requests",
    "retries",
    "cache_hits",
)
TIMERS = (
    "fetch_seconds",
    "decode_seconds",
    "fill_seconds",
    "wait_seconds",
    "handover_seconds",
    "map_seconds",
    "first_batch_seconds",
    "elapsed_seconds",
)

_NOTICEABLE_WAIT = 0.1  # As a share of the time after the first batch.
_IDLE_THREADS = 0.5  # Threads that work less than this share of the time are short of work.
_MOSTLY = 0.5
_WASTEFUL_DECODING = 4  # Bytes decoded for each byte delivered.


class Stats(dict[str, Any]):
    """The figures of `Loader.stats`: a dict that prints as a report with a verdict."""

    @classmethod
    def of(cls, totals: Mapping[str, float], threads: int, slow_paths: Sequence[str]) -> Stats:
        stats = cls({name: int(totals.get(name, 0)) for name in COUNTERS})
        stats.update({name: float(totals.get(name, 0)) for name in TIMERS})
        stats.update(threads=threads, slow_paths=list(slow_paths))
        stats["bottleneck"] = stats._held_up() > _NOTICEABLE_WAIT
        return stats

    def __str__(self) -> str:
        if self["batches"] < 2:
            return f"The loader has delivered {'one' if self['batches'] else 'no'} batch so far."
        elapsed = self["elapsed_seconds"]
        lines = [
            f"{self['batches']:,} batches, {self['rows']:,} rows and {self['bytes'] / 1e6:,.1f} MB "
            f"in {elapsed:.3f} s ({self['rows'] / max(elapsed, 1e-9):,.0f} rows/s)",
            f"threads: {self['threads']}, which spent {self['fill_seconds']:.3f} s filling batches "
            f"and {self['decode_seconds']:.3f} s decoding {self['blocks_decoded']:,} blocks",
            f"caller: waited {self['wait_seconds']:.3f} s, and spent "
            f"{self['handover_seconds']:.3f} s taking batches over; the first took "
            f"{self['first_batch_seconds']:.3f} s",
            *self._storage(),
            *(f"Python runs for each batch: {reason}" for reason in self["slow_paths"]),
        ]
        share = f"it held the caller up for {self._held_up():.0%} of the time"
        if self["bottleneck"]:
            lines.append(f"The loader is the bottleneck: {share}. {self._advice()}")
        else:
            lines.append(f"The loader is not the bottleneck: {share}.")
        if (mapping := self["map_seconds"]) > _MOSTLY * elapsed:
            lines.append(
                f"Your own map() ran for {min(mapping / elapsed, 1):.0%} of the time: give it "
                "num_threads, or do that work on the device."
            )
        return "\n".join(lines)

    def _storage(self) -> Iterator[str]:
        if self["bytes_fetched"] or self["cache_hits"]:
            yield (
                f"storage: {self['bytes_fetched'] / 1e6:,.1f} MB fetched in "
                f"{self['fetch_seconds']:.3f} s, with {self['requests']:,} requests, "
                f"{self['retries']:,} retries and {self['cache_hits']:,} cache hits"
            )

    def _held_up(self) -> float:
        # The first batch cannot be read ahead, so it says nothing about keeping up.
        held: float = self["wait_seconds"] + self["handover_seconds"] - self["first_batch_seconds"]
        elapsed: float = self["elapsed_seconds"] - self["first_batch_seconds"]
        return min(max(held / elapsed, 0.0), 1.0) if elapsed > 0 else 0.0

    def _advice(self) -> str:
        if self["handover_seconds"] > self["wait_seconds"]:
            if self["slow_paths"]:
                return "Most of that is Python code: add prefetch(), or remove the cause above."
            return "The batches were ready, and each has a fixed cost: raise batch_size."
        if self["bytes_decoded"] > _WASTEFUL_DECODING * self["bytes"]:
            return (
                "Far more is decoded than delivered: raise shuffle_window, or store the columns "
                "and rows you read apart from the others."
            )
        working = self["decode_seconds"] + self["fill_seconds"]
        if working < _IDLE_THREADS * self["threads"] * self["elapsed_seconds"]:
            if self["fetch_seconds"] > working:
                cure = "add a disk_cache" if self["requests"] else "set shuffle_window to shuffle"
                return f"It waits for storage: {cure}, select() fewer columns, or move the data."
            return "Its threads were often idle: raise read_ahead or batch_size."
        if self["decode_seconds"] > self["fill_seconds"]:
            return (
                "Most work is decompression: raise num_threads, raise shuffle_window until the "
                "data stays decoded, or store it with a faster codec."
            )
        return "Most work is reading and parsing: raise num_threads or select() fewer columns."
