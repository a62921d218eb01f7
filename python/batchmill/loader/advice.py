"""Warnings about orders that work, but not as the user probably hopes."""

from typing import Any

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.loader.settings import Settings

# With fewer blocks than this in a window, batches of sorted data are visibly skewed.
_FEW_BLOCKS = 32
_WASTEFUL = 4  # Bytes read from disk for each byte delivered.


def warn_about_order(
    order: _core.Order,
    keys: list[Any] | None,
    world_size: int,
    settings: Settings,
    cure: str,
) -> None:
    """`cure` is for blocks that are decoded many times."""
    layouts = [order.layout(pool) for pool in range(len(keys) if keys else 1)]
    batch_size = settings.batch_size
    sizes = [batch_size] * len(layouts) if isinstance(batch_size, int) else batch_size
    pools = [(layout.rows, world_size * size) for layout, size in zip(layouts, sizes, strict=True)]
    for text in (
        settings.sampling is None and _pools_without_steps(order.options, keys, pools),
        settings.sampling is None and _repeated_rows(order.options, world_size, pools),
        _costly_layout(order, layouts, cure),
    ):
        if text:
            warn(text)


def _pools_without_steps(
    options: _core.OrderOptions, keys: list[Any] | None, pools: list[tuple[int, int]]
) -> str:
    idle = [i for i, (rows, step) in enumerate(pools) if rows < (step if options.drop_last else 1)]
    if not idle or (keys is None and pools[0][0] == 0):
        return ""
    rows, step = pools[idle[0]]
    name = "The source" if keys is None else f"Pool {keys[idle[0]]!r}"
    cause = f"its {rows} rows do not fill a step of {step}, and drop_last is set"
    others = f" Neither do {len(idle) - 1} more pools." if len(idle) > 1 else ""
    return f"{name} gives no batch: {cause if rows else 'it has no rows'}.{others}"


def _repeated_rows(
    options: _core.OrderOptions, world_size: int, pools: list[tuple[int, int]]
) -> str:
    if options.drop_last or not options.even:
        return ""
    repeated = sum(max(0, world_size - rows % step) for rows, step in pools if rows % step)
    total = sum(rows for rows, _ in pools)
    if repeated * 100 <= total:
        return ""
    return (
        f"{repeated} of {total} rows are repeated in each epoch, so that all {world_size} ranks "
        "take the same steps. drop_last=True or even=False repeats none."
    )


def _costly_layout(order: _core.Order, layouts: list[_core.Layout], cure: str) -> str:
    options = order.options
    if order.fits:
        return ""
    window, block = options.window_bytes, order.block_bytes
    if block > window:
        return (
            f"One block decodes to {_size(block)}, more than the shuffle window of {_size(window)}:"
            " the loader holds up to two, and rows mix only within one. Raise shuffle_window, or "
            "store the data uncompressed or in chunks of fewer rows."
        )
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
            + cure
        )
    active = sorted(each.bytes // each.blocks for each in compressed)[-order.max_active :]
    if sum(active) > 2 * window:
        return (
            f"{len(active)} pools in progress need {_size(sum(active))} for one block each, but "
            f"the shuffle window is {_size(window)}, so blocks are decoded again and again. Raise "
            'shuffle_window, or use schedule="interleave" with a lower max_active.'
        )
    sizes = [blocks for pool in range(len(layouts)) if (blocks := order.window_blocks(pool))]
    if sizes and min(sizes) < _FEW_BLOCKS:
        needed = _size(window * _FEW_BLOCKS // min(sizes))
        fewer_pools = ", lower max_active" if order.max_active > 1 else ""
        return (
            f"Rows are shuffled within windows of only {min(sizes)} block(s), so sorted data will "
            f"give skewed batches. Raise shuffle_window to {needed}{fewer_pools}, or store the "
            "data in chunks of fewer rows."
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
