"""Going on from a state of version 1.

That has a hash in place of named options, and its order differed from today's in a few ways. A
*variant* is one combination of those. The stints of such a state keep their variant, which then
serves for the rest of their epoch and no longer.
"""

from collections.abc import Sequence

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.loader.settings import Settings
from batchmill.streams.epochs import Stint

# In every variant, the default window does not grow and no rank borrows a row.
_FIRST, _UNTIED, _INTERLEAVED, _RESTARTED = 1, 2, 4, 8
VARIANTS = range(_FIRST, 16, 2)


def options_of(settings: Settings, variant: int) -> _core.OrderOptions:
    options = settings.order_options()
    options.unties = bool(variant & _UNTIED)  # As `windows(n)` was.
    if variant & _INTERLEAVED and options.rule == _core.Rule.proportional:  # As buckets were.
        options.rule, options.max_active = _core.Rule.interleave, None
    options.carry_over &= not variant & _RESTARTED  # As weighted pools were.
    return options


def hash_of(settings: Settings, order: _core.Order) -> str:
    """What version 1 knew of a loader."""
    pools = []
    for pool, source in enumerate(settings.sources):
        blocks = order.window_blocks(pool)
        pools.append((source._layout_key(), blocks, order.layout(pool).checksum if blocks else 0))
    options, sampling = order.options, settings.sampling
    shuffling = (options.shuffle, options.seed, options.drop_last, options.even)
    schedule = (options.rule.name, order.max_active, options.weights, options.steps)
    more = ["spans"] * options.spans + ["carry over"] * options.carry_over
    return digest(pools, shuffling, schedule, *more, *[sampling.key] if sampling else ())


def migrated(
    saved: object, stints: Sequence[Stint], settings: Settings, today: _core.Order
) -> tuple[Stint, ...]:
    """The stints of a state with that hash, each with its variant."""
    alone = all(stint.world_size == 1 for stint in stints)
    if hash_of(settings, today) == saved and (alone or settings.drop_last or not settings.even):
        return tuple(stints)
    natives = [source._native for source in settings.sources]
    for variant in VARIANTS:
        feed = _core.Feed(natives, options_of(settings, variant))
        if hash_of(settings, feed.order) == saved:
            return tuple(stint._replace(variant=variant) for stint in stints if stint.steps)
    raise ValueError(
        "this state is of other data or another order. The files' rows, the selection, seed, "
        "shuffle, shuffle_window, drop_last, even, shard, the sampler and the pool schedule must "
        "be as they were; world_size and batch_size may change."
    )
