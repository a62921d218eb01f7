"""The stored form of a bookmark: what `state_dict` gives and `load_state_dict` takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.errors import UnsupportedError
from batchmill.loader.migration import VARIANTS, migrated
from batchmill.loader.settings import Settings
from batchmill.streams.epochs import Bookmark, Stint

VERSION = 2
ORDER_VERSION = 2


class Identity(NamedTuple):
    """All that a saved place means something in."""

    options: dict[str, Any]  # Those that decide the order, by name.
    window: int  # In bytes. Several sizes may give the same `blocks`.
    blocks: str  # How they are cut and shuffled together.
    layout: str
    fingerprint: str


def identity_of(settings: Settings, order: _core.Order) -> Identity:
    options, sources = order.options, settings.sources
    named = {
        "order_version": ORDER_VERSION,
        "sampler": settings.sampling and digest(settings.sampling.key),
        "shuffle": options.shuffle,
        "seed": options.seed,
        "drop_last": options.drop_last,
        "even": options.even,
        "shard": "spans" if options.spans else "batches",
        "schedule": options.rule.name,
        "weights": digest(options.weights) if options.weights else None,
        "steps": options.steps,
        "carry_over": options.carry_over,
        "max_active": order.max_active,
    }
    sizes = [order.window_blocks(pool) for pool in range(len(sources))]
    cuts = [size and order.layout(pool).checksum for pool, size in enumerate(sizes)]
    costs = [REMOTE_WORK if order.layout(pool).remote else 0 for pool in range(len(sources))]
    return Identity(
        named,
        options.window_bytes,
        digest(sizes, cuts),
        digest([source._layout_key() for source in sources]),
        digest(map_files(lambda source, _: source._fingerprint, sources, costs, "Sampling")),
    )


def write_state(bookmark: Bookmark, identity: Identity) -> dict[str, Any]:
    state = {
        "version": VERSION,
        "epoch": bookmark.epoch,
        "progress": _written(bookmark.stints),
        **identity._replace(options=dict(identity.options))._asdict(),
    }
    if bookmark.earlier is not None:
        state["earlier"] = _written(bookmark.earlier)
    if bookmark.rounds:
        state["rounds"] = bookmark.rounds
    if bookmark.turn:
        state["turn"] = list(bookmark.turn)
    return state


def _written(stints: tuple[Stint, ...]) -> list[list[Any]]:
    return [
        [world_size, size if isinstance(size, int) else list(size), steps, *[variant][:variant]]
        for world_size, size, steps, variant in stints
    ]


def is_state(found: object) -> bool:
    return isinstance(found, Mapping) and found.keys() >= {"version", "epoch", "progress"}


def step_back(state: Mapping[str, Any]) -> dict[str, Any]:
    """As it was before its latest batch."""
    *earlier, (world_size, size, steps, *variant) = state["progress"]
    return {**state, "progress": [*earlier, [world_size, size, max(steps - 1, 0), *variant]]}


def read_state(
    state: Mapping[str, Any], settings: Settings, order: _core.Order, own: Identity
) -> Bookmark:
    """Raises unless it was saved by a loader like that one."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state is the dict that state_dict() gave, not {type(state).__name__}")
    try:
        if _whole(state["version"], 1) > VERSION:
            raise UnsupportedError(
                f"this state has version {state['version']}, and this release of batchmill reads "
                f"up to version {VERSION}. Upgrade batchmill to resume from it."
            )
        saved = state["fingerprint"] if state["version"] == 1 else _identity_in(state, own)
        bookmark = Bookmark(
            _whole(state["epoch"]),
            tuple(_stint(*entry) for entry in state["progress"]),
            _whole(state.get("rounds", 0)),
            _turn(*state["turn"]) if "turn" in state else None,
            earlier=tuple(_stint(*e) for e in state["earlier"]) if "earlier" in state else None,
        )
    except KeyError as error:
        raise ValueError(f"this is not a loader's state: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"this state is damaged: {error}") from None
    if state["version"] == 1:
        return replace(bookmark, stints=migrated(saved, bookmark.stints, settings, order))
    if difference := _difference(saved, own):
        raise ValueError(f"this state is of {difference}")
    return bookmark


def _identity_in(state: Mapping[str, Any], own: Identity) -> Identity:
    options, fingerprint = dict(state["options"]), state.get("fingerprint", own.fingerprint)
    return Identity(options, _whole(state["window"]), state["blocks"], state["layout"], fingerprint)


def _difference(saved: Identity, own: Identity) -> str:
    if saved.layout != own.layout:
        return (
            "other data: the files, their rows or the views of them differ from those it was saved "
            "over"
        )
    if saved.fingerprint != own.fingerprint:
        return (
            "other data: its layout is the same, but not its fingerprint. Give the files that it "
            "was saved over, in the same order. To go on regardless, delete the state's "
            '"fingerprint"'
        )
    for name, value in own.options.items():
        is_derived = name == "max_active" and saved.window != own.window
        if saved.options.get(name) != value and not is_derived:
            return (
                f"another order: it was saved with {name}={saved.options.get(name)!r}, and this "
                f"loader has {name}={value!r}. Only world_size and batch_size may change"
            )
    if (saved.blocks, saved.options.get("max_active")) == (own.blocks, own.options["max_active"]):
        return ""
    if saved.window != own.window:
        return (
            "another order: it was shuffled within other windows. Pass "
            f"shuffle_window={saved.window}"
        )
    return (
        "another order: it was shuffled within other windows. Those depend on the columns that are "
        "selected, on whether the files are remote, and on whether shuffle_window is given"
    )


def _stint(world_size: object, size: object, steps: object, variant: object = 0) -> Stint:
    if variant != 0 and variant not in VARIANTS:
        raise ValueError(f"there is no variant {variant!r} of the order")
    sizes = tuple(_whole(n, 1) for n in size) if isinstance(size, list | tuple) else _whole(size, 1)
    return Stint(_whole(world_size, 1), sizes, _whole(steps), _whole(variant))


def _turn(skip: object, workers: object) -> tuple[int, int]:
    return _whole(skip), _whole(workers, 2)


def _whole(value: object, least: int = 0) -> int:
    if type(value) is not int or not least <= value < 2**63:
        raise ValueError(f"found {value!r} in place of an integer of {least} or more")
    return value
