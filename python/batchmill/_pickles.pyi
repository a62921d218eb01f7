from dataclasses import dataclass
from typing import Any, NamedTuple

@dataclass(eq=False)
class Name:
    dotted: str

@dataclass(eq=False)
class Call:
    function: str
    args: tuple[Any, ...]
    state: Any = None

@dataclass(eq=False)
class Persistent:
    id: Any

class Parsed(NamedTuple):
    value: Any
    end: int
    persistent: list[Persistent]

class PickleError(ValueError): ...
class CutPickleError(PickleError): ...
class PickleLimitError(PickleError): ...

def parse(data: bytes, start: int = 0) -> Parsed: ...
