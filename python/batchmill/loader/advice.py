"""Warnings about orders that are slow, or in which `drop_last` costs a whole pool."""

from typing import Any

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.loader.settings import Settings

_WASTEFUL = 4  # Bytes read from disk for each byte delivered.


def warn_about_order(
    order: _core.Order, keys: list[Any] | None, world_size: int, settings: Settings
) -> None:
    layouts = [order.layout(pool) for pool in range(len(settings.sources))]
    sizes = settings.batch_sizes()
    pools = [(layout.rows, world_size * size) for layout, size in zip(layouts, sizes, strict=True)]
    for text in (
        settings.drop_last and settings.sampling is None and _dropped_pools(keys, pools),
        _costly_layout(order, layouts),
    ):
        if text:
            warn(text)


def _dropped_pools(keys: list[Any] | None, pools: list[tuple[int, int]]) -> str:
    idle = [number for number, (rows, step) in enumerate(pools) if 0 < rows < step]
    if not idle:
        return ""
    rows, step = pools[idle[0]]
    name = "The source" if keys is None else f"Pool {keys[idle[0]]!r}"
    cause = f"its {rows} rows do not fill a step of {step}, and drop_last is set"
    others = f" Neither do {len(idle) - 1} more pools." if len(idle) > 1 else ""
    return f"{name} gives no batch: {cause}.{others}"


def _costly_layout(order: _core.Order, layouts: list[_core.Layout]) -> str:
    options = order.options
    if order.fits:
        return ""
    window, block = options.window_bytes, order.block_bytes
    if options.scattered and (layouts[0].compressed or layouts[0].remote):
        return (
            "This sampler takes rows from anywhere, so each row may cost a request or a block of "
            f"{_size(block)}. Use bm.Weighted, which draws within windows, store the data locally "
            f"and uncompressed, or raise shuffle_window to {_size(options.stored_bytes)}."
        )
    compressed = [layout for layout in layouts if layout.compressed]
    side_bytes = sum(layout.side_bytes for layout in compressed)
    reaching = options.shuffle and side_bytes > window / 4
    decoded = sum(each.bytes + (each.side_reach if reaching else 0) for each in compressed)
    if decoded > 2.5 * options.stored_bytes:
        return (
            f"An epoch decodes each block about {decoded / options.stored_bytes:.0f} times, "
            "because its rows are read far apart. Sort a subset's indices, chunk datasets alike, "
            f"or raise shuffle_window to {_size(options.stored_bytes)} so that all stays decoded."
        )
    active = sorted(each.bytes // each.blocks for each in compressed)[-order.max_active :]
    if len(active) > 1 and sum(active) > 2 * max(window, block):
        return (
            f"{len(active)} pools in progress need {_size(sum(active))} for one block each, but "
            f"the shuffle window is {_size(window)}, so blocks are decoded again and again. Raise "
            'shuffle_window, or use schedule="interleave" with a lower max_active.'
        )
    return ""


class DiskWatch:
    """Warns once if a uniform shuffle of data that cannot stay in memory waits for the disk."""

    def __init__(self, order: _core.Order, pools: list[_core.Source]) -> None:
        is_watched = order.options.shuffle and not order.options.window_given
        layouts = [order.layout(pool) for pool in range(len(pools) if is_watched else 0)]
        self._pools = [
            p
            for p, each in zip(pools, layouts, strict=False)
            if not (each.compressed or each.remote)
        ]

    def look_at(self, stats: dict[str, Any], room: int) -> None:
        """Up to `room` bytes are read in large pieces, which soon ends the waiting."""
        fetched, rows = stats["bytes_fetched"], stats["rows"]
        if not self._pools or not rows or stats["requests"] or fetched < _WASTEFUL * stats["bytes"]:
            return
        pools, self._pools = self._pools, []
        if sum(pool.layout().bytes for pool in pools) > room:
            warn(
                f"Shuffling these small rows uniformly reads {fetched / rows:,.0f} bytes from disk "
                f"for each row of {stats['bytes'] / rows:,.0f}, and gives "
                f"{rows / stats['elapsed_seconds']:,.0f} rows a second. Set "
                'shuffle_window="256MB" to read them in large pieces.'
            )


def _size(count: int) -> str:
    power = min(3, max(1, (count.bit_length() - 4) // 10))
    return f"{-(-count // 1024**power)}{' KMG'[power]}B"
