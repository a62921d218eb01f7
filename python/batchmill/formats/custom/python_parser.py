"""Records that a Python function parses, a batch at a time."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from batchmill import _core
from batchmill.columns import Batch, Bytes, bytes_column
from batchmill.errors import CorruptDataError, Error, SchemaError
from batchmill.formats.custom.parser import ParsedBy, Parser
from batchmill.schema import Fixed, Spec
from batchmill.sources.callback import callback_source, spec_of
from batchmill.sources.handover import array_handover
from batchmill.sources.indices import Int64s

_SAMPLED = 64
_SHOWN = 80


class PythonParser(Parser):
    """Its schema is what the function makes of the first records."""

    def __init__(self, function: Callable[[Bytes], Batch]) -> None:
        self.function = function
        self._names: set[str] = set()
        plain = function.func if isinstance(function, functools.partial) else function
        self._label = f"the parser {getattr(plain, '__qualname__', type(plain).__qualname__)}"
        code = getattr(plain, "__code__", None)
        self._code = code and (code.co_code, code.co_names)

    def _find_schema(self, parsed_by: ParsedBy) -> dict[str, Spec]:
        raw = parsed_by(_core.raw_parser())

        def parse(rows: Int64s) -> Batch:
            return self._parse(_records(raw, rows))

        rows = np.arange(min(raw.size, _SAMPLED))
        records = _records(raw, rows)
        try:
            batch = self._parse(records)
        except Exception as error:
            if raw.size == 0:  # Few functions are written for no records.
                return {}
            self._blame(raw, parse, error, rows)
        schema = {}
        for name, column in batch.items():
            try:
                schema[name] = spec_of(column)
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"{self._label} must give {name!r} as a numeric array, a bm.Ragged, a bm.Bytes "
                    f"or a list of strings: {error}"
                ) from None
        self._names = set(schema)
        return schema

    def _build(self, parsed_by: ParsedBy, schema: dict[str, Spec]) -> _core.Source:
        raw = parsed_by(_core.raw_parser())
        source = callback_source(raw, schema, self._parse, self._label)
        handover = array_handover(schema)

        def parse(rows: Int64s) -> Batch:
            return _core.read(source, rows, handover)

        explain = functools.partial(self._blame, raw, parse)
        return callback_source(raw, schema, self._parse, self._label, explain)

    def _choices(self) -> Any:
        return self._label, self._code

    def _slow_paths(self) -> list[str]:
        return [f"{self._label} is a Python function; a dtype or a bm.NativeParser needs no GIL"]

    def _parse(self, records: Bytes) -> Batch:
        batch = self.function(records)
        if not isinstance(batch, Mapping) or not all(isinstance(name, str) for name in batch):
            raise SchemaError(
                f"{self._label} must return a dict from names to columns, not {batch!r:.60}"
            )
        if self._names and (new := batch.keys() - self._names):
            raise SchemaError(f"{self._label} gave a column {min(new)!r} that the schema lacks")
        return {name: self._column(name, column) for name, column in batch.items()}

    def _column(self, name: str, column: Any) -> Any:
        if not isinstance(column, list):
            return column
        if any(value is None for value in column):
            raise SchemaError(
                f"{self._label} gave None for {name!r}, and a column has no missing values. Give "
                "a value that stands for it"
            )
        # An array can state the dtype of no numbers, but only a list can hold no strings.
        return bytes_column(column) if not column or isinstance(column[0], str | bytes) else column

    def _blame(
        self,
        raw: _core.Source,
        parse: Callable[[Int64s], Batch],
        error: BaseException,
        rows: Int64s,
    ) -> NoReturn:
        """Halves the rows that gave `error` for as long as one half still fails like that."""
        if not isinstance(error, Exception) or isinstance(error, MemoryError):
            raise error
        while len(rows) > 1:
            for half in np.array_split(rows, 2):
                again = _failure(parse, half)
                if again is not None and type(again) is type(error):
                    rows, error = half, again
                    break
            else:
                break
        place = raw.locate(int(rows[0]))
        if len(rows) > 1:
            place += f", together with {len(rows) - 1} more of its batch"
        if isinstance(error, Error):
            raise type(error)(f"{place}: {error}") from error
        cause = f"{self._label} raised {type(error).__name__}: {error}"
        if len(rows) == 1:
            record = _records(raw, rows)[0]
            cause += (
                f". The record {'is' if len(record) <= _SHOWN else 'begins'} {record[:_SHOWN]!r}"
            )
        raise CorruptDataError(f"{place}: {cause}") from error


def _failure(parse: Callable[[Int64s], Batch], rows: Int64s) -> Exception | None:
    try:
        parse(rows)
    except Exception as error:
        return error
    return None


def _records(raw: _core.Source, rows: Int64s) -> Bytes:
    records: Bytes = _core.read(raw, rows, array_handover({"record": Fixed("bytes")}))["record"]
    return records
