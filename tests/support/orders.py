"""The order function on made-up layouts, with no data behind it."""

from batchmill import _core


def order_of(layouts, **options):
    """A layout is a number of plain rows, or (rows, rows in a block, bytes in a block)."""
    layouts = [
        _core.Layout.chunked(*layout)
        if isinstance(layout, tuple)
        else _core.Layout.plain(layout, 0)
        for layout in layouts
    ]
    chosen = _core.OrderOptions()
    chosen.stored_bytes = sum(layout.bytes for layout in layouts)
    for name, value in options.items():
        setattr(chosen, name, getattr(_core.Rule, value) if name == "rule" else value)
    return _core.Order(layouts, chosen)


def epoch_of(order, batch_size, world_size=1, rank=0, epoch=0, history=()):
    stints = [(world, [size], steps) for world, size, steps in history]
    return _core.Epoch(order, epoch, stints, world_size, [batch_size], rank)


def steps_of(order, *args, **options):
    """Each step's pool and rows."""
    epoch = epoch_of(order, *args, **options)
    return [(pool, rows.tolist()) for pool, rows in map(epoch.at, range(epoch.steps))]
