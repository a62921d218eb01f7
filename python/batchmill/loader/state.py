"""The stored form of a bookmark: what `state_dict` gives and `load_state_dict` takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from batchmill.errors import UnsupportedError
from batchmill.streams.epochs import Bookmark, Stint

VERSION = 1


def write_state(bookmark: Bookmark, fingerprint: str) -> dict[str, Any]:
    state = {
        "version": VERSION,
        "epoch": bookmark.epoch,
        "fingerprint": fingerprint,
        "progress": _written(bookmark.stints),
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
        [world_size, size if isinstance(size, int) else list(size), steps]
        for world_size, size, steps in stints
    ]


def read_state(
    state: Mapping[str, Any], fingerprint: str, window_for: Callable[[str], str | None]
) -> Bookmark:
    """`window_for` finds the `shuffle_window` that another fingerprint was made with."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state is the dict that state_dict() gave, not {type(state).__name__}")
    try:
        if _whole(state["version"], 1) > VERSION:
            raise UnsupportedError(
                f"this state has version {state['version']}, and this release of batchmill reads "
                f"up to version {VERSION}. Upgrade batchmill to resume from it."
            )
        saved = state["fingerprint"]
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
    if saved != fingerprint:
        if window := window_for(saved):
            raise ValueError(
                "this state is of another order: it was shuffled within other windows. Pass "
                f'shuffle_window="{window}" to resume from it.'
            )
        raise ValueError(
            f"this state is of other data or another order (fingerprint {saved}; this loader has "
            f"{fingerprint}). The files' rows, the selection, seed, shuffle, shuffle_window, "
            "drop_last, even, shard, the sampler and the pool schedule must be as they were; "
            "world_size and batch_size may change."
        )
    return bookmark


def _stint(world_size: object, size: object, steps: object) -> Stint:
    sizes = tuple(_whole(n, 1) for n in size) if isinstance(size, list | tuple) else _whole(size, 1)
    return Stint(_whole(world_size, 1), sizes, _whole(steps))


def _turn(skip: object, workers: object) -> tuple[int, int]:
    return _whole(skip), _whole(workers, 2)


def _whole(value: object, least: int = 0) -> int:
    if type(value) is not int or not least <= value < 2**63:
        raise ValueError(f"found {value!r} in place of an integer of {least} or more")
    return value
