"""Several sources, from one of which each batch comes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.errors import Error
from batchmill.formats.open import open
from batchmill.loader.grouping import Boundaries, by_length, by_value
from batchmill.sources.bare import Skipped
from batchmill.sources.joins import aligned
from batchmill.sources.source import Source
from batchmill.sources.stored import skips_damage, warn_skipped
from batchmill.storage.access import Access, IndexPlace, StorageOptions, is_remote
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths

SCHEDULES = ("interleave", "sequential", "proportional", "longest", "weighted")
RESTARTING = ("longest", "weighted")


class Pools(Mapping[Any, Source]):
    """A mapping of sources. A loader over it yields `(key, batch)`, each batch from one pool.

    `schedule` decides which pool each step reads:

    - `"interleave"`: round robin over `max_active` pools; one that ends gives way to the next.
    - `"sequential"`: one pool after another.
    - `"proportional"`: all pools mixed evenly over the epoch.
    - `"longest"`: round robin; shorter pools start again until the longest ends.
    - `"weighted"`: `steps` batches, shared by `weights`; pools start again.

    With `carry_over`, the last two go on in each epoch where the one before left each pool; it is
    the default for `"weighted"`. Pools are to feed one model, so their classes and categories are
    numbered alike, and like columns must mean the same. `align=False` leaves each as it is.

    >>> pools = bm.Pools({"mouse": mouse, "rat": rat}, schedule="proportional")
    >>> for key, batch in bm.Loader(pools, batch_size=64, shuffle=True):
    ...     heads[key](batch["x"])
    """

    __module__ = "batchmill"

    def __init__(
        self,
        sources: Mapping[Any, Source],
        *,
        schedule: str = "interleave",
        max_active: int | None = None,
        weights: Mapping[Any, float] | Iterable[float] | None = None,
        steps: int | None = None,
        carry_over: bool | None = None,
        align: bool = True,
    ) -> None:
        if not isinstance(sources, Mapping):
            raise TypeError(f"Pools takes a mapping of sources, not {type(sources).__name__}")
        if not sources:
            raise ValueError("Pools needs at least one source")
        for key, source in sources.items():
            if not isinstance(source, Source):
                raise TypeError(f"pool {key!r} must be a source, not {type(source).__name__}")
        if schedule not in SCHEDULES:
            raise ValueError(f"schedule must be one of {SCHEDULES}, not {schedule!r}")
        if (schedule == "weighted") != (weights is not None):
            raise ValueError('schedule="weighted" needs weights, and no other schedule takes them')
        if steps is not None and schedule != "weighted":
            raise ValueError('only schedule="weighted" takes steps')
        if carry_over and schedule not in RESTARTING:
            raise ValueError(
                f'schedule="{schedule}" ends every pool in each epoch: none carries over'
            )

        self._carry_over = schedule == "weighted" if carry_over is None else bool(carry_over)
        self._sources: dict[Any, Source] = aligned(sources) if align else dict(sources)
        self._schedule = schedule
        self._max_active = self._checked_max_active(max_active)
        self._weights = [] if weights is None else checked_weights(weights, list(self), "pool")
        self._steps = None if steps is None else as_count(steps, "steps")
        self._left_out: list[Skipped] = sources.skipped if isinstance(sources, Pools) else []

    @classmethod
    def from_files(
        cls,
        paths: Paths,
        open: Callable[[str], Source] = open,
        *,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
        **options: Any,
    ) -> Self:
        """A pool for each file, keyed by its path.

        `on_error="skip"` leaves out files that are empty, cut or unreadable, and lists them in
        `skipped`.

        >>> sessions = bm.Pools.from_files("sessions/*.pt", max_active=8)
        """
        skip = skips_damage(on_error)
        access = Access(storage_options, disk_cache, index)
        found = list(dict.fromkeys(expand_paths(paths, access, apart=True)))

        def opened(path: str, _: object) -> Source | Skipped:
            try:
                source = open(path)
            except (Error, OSError) as error:
                # A network's failure says nothing of the file, and other ranks may not share it.
                if not skip or (is_remote(path) and isinstance(error, OSError)):
                    raise
                return Skipped(str(path), str(error))
            is_empty = skip and isinstance(source, Source) and len(source) == 0
            return Skipped(str(path), "it has no rows") if is_empty else source

        cost = REMOTE_WORK if any(map(is_remote, found)) else 0
        results = map_files(opened, found, [cost], "Opening")
        files = list(map(str, found))
        left_out = [each for each in results if isinstance(each, Skipped)]
        sources = {p: r for p, r in zip(files, results, strict=True) if not isinstance(r, Skipped)}
        if not sources:
            raise Error(f"none of the {len(files)} files can be used: {': '.join(left_out[0])}")
        warn_skipped(left_out)
        if left_out and (weights := options.get("weights")) is not None:
            named = weights if isinstance(weights, Mapping) else zip(files, weights, strict=True)
            gone = {entry.path for entry in left_out}
            options["weights"] = {key: w for key, w in dict(named).items() if key not in gone}
        pools = cls(sources, **options)
        pools._left_out = left_out
        return pools

    @classmethod
    def by_column(
        cls, source: Source, column: str, *, boundaries: Boundaries | None = None, **options: Any
    ) -> Self:
        """A pool for each value of a column, keyed by that value, in sorted order.

        With `boundaries`, a pool for each range of values, as in `by_length`.

        >>> by_task = bm.Pools.by_column(examples, "task_id")
        """
        return cls._of_buckets(by_value(source, column, boundaries).subsets(source), options)

    @classmethod
    def by_length(cls, source: Source, column: str, boundaries: Boundaries, **options: Any) -> Self:
        """A pool for each range of a column's lengths that has rows, keyed by its number.

        Bucket `i` has the lengths from `boundaries[i - 1]` up to but not including `boundaries[i]`.
        An integer asks for so many buckets of equal count; equal lengths stay together.

        >>> buckets = bm.Pools.by_length(sentences, "tokens", [32, 64, 128])
        """
        return cls._of_buckets(by_length(source, column, boundaries).subsets(source), options)

    @classmethod
    def _of_buckets(cls, buckets: dict[Any, Source], options: dict[str, Any]) -> Self:
        """Each is spread over the whole epoch, unless only some may be in progress."""
        schedule = "proportional" if options.get("max_active") is None else "interleave"
        return cls(buckets, **{"schedule": schedule, "align": False, **options})

    @property
    def skipped(self) -> list[Skipped]:
        """The files that `from_files` left out, and what the pools' own sources did."""
        inner = (entry for source in self.values() for entry in source.skipped)
        return list(dict.fromkeys([*self._left_out, *inner]))

    def close(self) -> None:
        """Closes every pool's source."""
        for source in self.values():
            source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, key: Hashable) -> Source:
        return self._sources[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __repr__(self) -> str:
        rows = sum(map(len, self.values()))
        return f"<batchmill.Pools: {len(self):,} pools, {rows:,} rows, {self._schedule}>"

    def _identity(self) -> str:
        pools = [(key, source._identity()) for key, source in self.items()]
        return digest(pools, self._schedule, self._max_active, self._weights, self._steps)

    def _by_pool(self, values: Mapping[Any, Any], name: str) -> list[Any]:
        """The values in the order of the pools. A key that is no pool's is ignored."""
        if missing := [key for key in self if key not in values]:
            raise ValueError(f"{name} has no entry for pool {missing[0]!r}")
        return [values[key] for key in self]

    def _checked_max_active(self, max_active: int | None) -> int | None:
        limit = None if max_active is None else as_count(max_active, "max_active")
        if self._schedule == "sequential":
            return 1
        if limit is not None and limit < len(self) and self._schedule != "interleave":
            raise ValueError(
                f'schedule="{self._schedule}" keeps all {len(self)} pools in progress, so '
                f'max_active={limit} needs schedule="interleave"'
            )
        return limit


def checked_weights(
    weights: Mapping[Any, float] | Iterable[float], keys: list[Any], noun: str
) -> list[float]:
    """In the order of the keys."""
    if isinstance(weights, Mapping):
        if strays := weights.keys() - keys:
            raise ValueError(f"weights names {next(iter(strays))!r}, which is not a {noun}")
        if missing := [key for key in keys if key not in weights]:
            raise ValueError(f"weights has no entry for {noun} {missing[0]!r}")
        weights = [weights[key] for key in keys]
    values = [float(weight) for weight in weights]
    if len(values) != len(keys):
        raise ValueError(f"there are {len(values)} weights for {len(keys)} {noun}s")
    if not all(math.isfinite(value) and value >= 0 for value in values) or not any(values):
        raise ValueError(f"weights must be finite, not negative and not all 0: {values}")
    # Scaled by a power of two, which is exact, so that no batch's time overflows.
    exponent = math.frexp(max(values))[1]
    return [value and max(math.ldexp(value, -exponent), 1e-200) for value in values]
