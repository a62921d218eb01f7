"""The default shuffle window, which depends on the data alone."""

from batchmill import _core

# With fewer blocks than this in a window, batches of sorted data are visibly skewed.
_ENOUGH_BLOCKS = 32
_WIDEST = 4 << 30


def well_mixed(sources: list[_core.Source], options: _core.OrderOptions) -> _core.Feed:
    """A feed with these options, whose window has grown until it holds enough of each pool."""
    may_wait = options.rule == _core.Rule.interleave and options.max_active is None
    while True:
        feed = _core.Feed(sources, options)
        order = feed.order
        cut = (order.window_blocks(pool) for pool in range(len(sources)))
        few = [n for pool, n in enumerate(cut) if 0 < n < order.layout(pool).blocks]
        fewest = min(few, default=_ENOUGH_BLOCKS)
        if options.window_given or fewest >= _ENOUGH_BLOCKS:
            return feed
        if options.window_bytes < _WIDEST:
            options.window_bytes = min(_WIDEST, -(-options.window_bytes * _ENOUGH_BLOCKS // fewest))
        elif may_wait and order.max_active > 1:
            options.max_active = max(1, order.max_active * fewest // _ENOUGH_BLOCKS)
        else:
            whose = " for each pool in progress" * (order.max_active > 1)
            raise ValueError(
                f"even a window of 4GB holds only {fewest} block(s) of "
                f"{order.block_bytes >> 20:,}MB{whose}, so sorted data would give skewed batches. "
                "Pass shuffle_window=, with as much memory as can be spared, or store the data "
                "uncompressed or in chunks of fewer rows"
            )
