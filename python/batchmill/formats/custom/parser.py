"""What `Records` asks of each kind of parser."""

import abc
from collections.abc import Callable
from typing import Any, TypeAlias

from batchmill import _core
from batchmill.schema import Fixed, Spec

# Makes the native source of the files' records, as that parser reads them.
ParsedBy: TypeAlias = Callable[[_core.Parser], _core.Source]


class Parser(abc.ABC):
    """Turns records into columns."""

    @abc.abstractmethod
    def _find_schema(self, parsed_by: ParsedBy) -> dict[str, Spec]: ...

    @abc.abstractmethod
    def _build(self, parsed_by: ParsedBy, schema: dict[str, Spec]) -> _core.Source:
        """A source of these columns, which are some of its own and at least one."""

    def _choices(self) -> Any:
        """What decides the values, beyond the schema. Its repr is the same in every process."""
        return None

    def _slow_paths(self) -> list[str]:
        return []


class RawParser(Parser):
    """Gives each record as it is."""

    def _find_schema(self, parsed_by: ParsedBy) -> dict[str, Spec]:
        return {"record": Fixed("bytes")}

    def _build(self, parsed_by: ParsedBy, schema: dict[str, Spec]) -> _core.Source:
        return parsed_by(_core.raw_parser())
