"""The view that decodes audio clips."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.schema import Fixed, Spec, VarLen, column_types, is_string
from batchmill.sources.bare import BareSource
from batchmill.sources.meanings import Meaning
from batchmill.sources.views.row_map import RowMap, first_rows
from batchmill.sources.views.select import column_spec

_CLIPS_TRIED = 256


class Listening(NamedTuple):
    """As `AudioOptions` in csrc/audio/audio_source.h."""

    rate: int
    resamples: bool
    channels: int
    samples: int
    random: bool
    salt: int
    zeros: bool


class Audio(RowMap):
    _made: dict[str, Spec]

    def __init__(
        self,
        base: BareSource,
        column: str,
        rate: int | None,
        mono: bool,
        seconds: float | None,
        random: bool,
        on_error: str,
    ) -> None:
        if not is_string(spec := column_spec(base, column)):
            raise SchemaError(f'{column!r} is {spec}, but encoded clips are bm.Fixed("bytes")')
        if on_error not in ("raise", "zeros"):
            raise ValueError(f'on_error must be "raise" or "zeros", not {on_error!r}')
        if rate is not None and as_count(rate, "rate") > _core.HIGHEST_RATE:
            raise ValueError(f"rate must be at most {_core.HIGHEST_RATE}, not {rate}")
        if random and seconds is None:
            raise ValueError("random=True draws where a part starts, so it needs seconds=")
        self._column, zeros = column, on_error == "zeros"
        own_rate, channels = (0, 0) if rate and mono else _first_clip(base, column)
        samples = (seconds or 0) * (rate or own_rate)
        if seconds is not None and not (math.isfinite(samples) and 0.5 < samples < 2**31):
            raise ValueError(f"seconds must come to between 1 and 2**31 samples, unlike {seconds}")
        salt = int(digest(column)[:16], 16)
        self._options = Listening(
            int(rate or own_rate),
            bool(rate),
            channels * (not mono),
            round(samples),
            bool(random),
            salt,
            zeros,
        )
        frame = () if mono else (channels,)
        self._taken, self._made = {column: spec}, {column: VarLen("float32", shape=frame)}
        if seconds:
            self._made[column] = Fixed("float32", (round(samples), *frame))
            self._made[f"{column}/length"] = Fixed("int64")
        if f"{column}/length" in self._made.keys() & base._schema.keys():
            raise ValueError(
                f"there is already a column '{column}/length'. Rename it with select()"
            )
        self._made |= {f"{column}/valid": Fixed("bool")} if zeros else {}
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        return self._base._schema | self._made

    def _specs(self, wanted: Collection[str]) -> dict[str, Spec]:
        return self._made

    def _map(self, rows: _core.Source, made: dict[str, Spec]) -> _core.Source:
        return _core.audio(rows, column_types(made), self._options)

    def _draws(self) -> bool:
        return self._options.random or super()._draws()

    def _choices(self) -> Any:
        return self._column, self._options

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        own = {name: Meaning(rate=self._options.rate) for name in names if name == self._column}
        return super()._meanings(names) | own


def _first_clip(base: BareSource, name: str) -> tuple[int, int]:
    """The rate and the channels of the first that can be opened. Reading says why others cannot."""
    for row, clip in enumerate(first_rows(base, name, _CLIPS_TRIED)):
        try:
            return _core.rate_and_channels(clip)
        except (CorruptDataError, UnsupportedError) as error:
            if row + 1 == min(len(base), _CLIPS_TRIED):
                raise type(error)(f'{base._build([]).locate(row)}: "{name}": {error}') from None
    return 16_000, 1  # There are no rows for it to matter to.
