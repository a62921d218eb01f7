"""The order function on made-up layouts, with no data behind it."""

import batchmill_probes

from batchmill import _core
from batchmill.streams.epochs import Cursor, Stint


def order_of(layouts, **options):
    """A layout is a number of plain rows, or (rows, rows in a block, bytes in a block)."""
    chosen = _core.OrderOptions()
    for name, value in options.items():
        setattr(chosen, name, getattr(_core.Rule, value) if name == "rule" else value)
    layouts = [layout if isinstance(layout, tuple) else (layout, 0, 0) for layout in layouts]
    return batchmill_probes.order_of(layouts, chosen)


def epoch_of(order, batch_size, world_size=1, rank=0, epoch=0, history=()):
    stints = tuple(Stint(*stint) for stint in history)
    return _core.Epoch(order, Cursor(epoch, rank, world_size, batch_size, stints))


def steps_of(order, *args, **options):
    """Each step's pool and rows."""
    epoch = epoch_of(order, *args, **options)
    return [(pool, rows.tolist()) for pool, rows, _ in map(epoch.at, range(epoch.steps))]
