"""Reads a pickle as data. Nothing that it names is imported or called."""

import codecs
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

_MAX_KEY_ITEMS = 64
_MAX_INTEGER_BYTES = 128


@dataclass(slots=True, eq=False)
class Name:
    """A class or function that the pickle refers to, such as `collections.OrderedDict`."""

    dotted: str


@dataclass(slots=True, eq=False)
class Call:
    """An object that `pickle` would have made by calling `function` and restoring its state."""

    function: str
    args: tuple[Any, ...]
    state: Any = None


@dataclass(slots=True, eq=False)
class Persistent:
    """A reference to something that is stored outside the pickle."""

    id: Any


class Parsed(NamedTuple):
    value: Any
    end: int
    persistent: list[Persistent]  # All of them, wherever in the value they are.


class PickleError(ValueError):
    """The bytes are not a pickle, or not a whole one."""


class CutPickleError(PickleError):
    """The bytes end before the pickle does."""


def parse(data: bytes, start: int = 0) -> Parsed:
    """Parses the pickle that begins at `start`.

    The result is made of None, numbers, strings, bytes, tuples, lists, dicts and the three inert
    classes above. Sets become lists. Time and memory are linear in the pickle's size, but the
    result may hold cycles and share parts, so a caller that walks it must bound the walk.
    """
    machine = _Machine(data, start)
    try:
        return Parsed(machine.run(), machine.at, machine.persistent)
    except PickleError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, struct.error) as error:
        if machine.at >= len(data):
            raise CutPickleError("the pickle is cut short") from error
        raise PickleError(f"the pickle is invalid near its byte {machine.at - start}") from error


class _Machine:
    """The stack machine that the `pickletools` module documents, for protocols 0 to 5."""

    def __init__(self, data: bytes, start: int) -> None:
        self.data = data
        self.at = start
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.persistent: list[Persistent] = []

    def run(self) -> Any:
        data, stack, marks, memo = self.data, self.stack, self.marks, self.memo
        at = self.at
        try:
            while True:
                code = data[at]
                at += 1
                # The commonest instructions are spared a call.
                if code == 0x71:  # BINPUT
                    at += 1
                    memo[data[at - 1]] = stack[-1]
                elif code == 0x68:  # BINGET
                    at += 1
                    stack.append(memo[data[at - 1]])
                elif code == 0x4B:  # BININT1
                    at += 1
                    stack.append(data[at - 1])
                elif code == 0x28:  # MARK
                    marks.append(len(stack))
                elif code == 0x58:  # BINUNICODE
                    start = at + 4
                    at = start + int.from_bytes(data[at:start], "little")
                    stack.append(_text(data[start:at]))
                elif code == 0x2E:  # STOP
                    return stack.pop()
                else:
                    self.at = at
                    if code in _VALUES:
                        stack.append(_VALUES[code](self))
                    else:
                        _EFFECTS[code](self)
                    at = self.at
        finally:
            self.at = max(self.at, at)

    def take(self, size: int) -> bytes:
        start = self.at
        self.at += size
        if self.at > len(self.data):
            raise CutPickleError("the pickle is cut short")
        return self.data[start : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def counted(self, size: int) -> bytes:
        return self.take(self.number(size))

    def line(self) -> bytes:
        end = self.data.find(b"\n", self.at)
        if end < 0:
            raise CutPickleError("the pickle is cut short")
        start, self.at = self.at, end + 1
        return self.data[start:end]

    def pop(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        if start < 0 or count < 0:
            raise IndexError(count)
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def marked(self) -> list[Any]:
        return self.pop(len(self.stack) - self.marks.pop())

    def extend(self, items: list[Any]) -> None:
        if not isinstance(self.stack[-1], Call):
            self.stack[-1].extend(items)

    def update(self, items: list[Any]) -> None:
        if not isinstance(self.stack[-1], Call):
            self.stack[-1].update(_dictionary(items))

    def set_state(self) -> None:
        state = self.stack.pop()
        if isinstance(self.stack[-1], Call):
            self.stack[-1].state = state

    def refer(self, id: Any) -> Persistent:
        self.persistent.append(Persistent(id))
        return self.persistent[-1]

    def remember(self, key: int) -> None:
        self.memo[key] = self.stack[-1]


def _dictionary(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    for key in keys:
        # Hashing a tuple recurses without a limit.
        if type(key) is tuple and (len(key) > _MAX_KEY_ITEMS or tuple in map(type, key)):
            raise PickleError("the pickle has a nested or very long tuple as a key")
    return dict(zip(keys, items[1::2], strict=True))


def _call(function: Any, args: Any) -> Any:
    if type(args) is not tuple:
        raise TypeError(type(args))
    name = function.dotted if isinstance(function, Name) else "an object"
    if name in ("collections.OrderedDict", "collections.defaultdict") and not (
        args and isinstance(args[0], list) and args[0]
    ):
        return {}
    return Call(name, args)


def _name(module: Any, name: Any) -> Name:
    return Name(".".join((module, name)))


def _integer(encoded: bytes) -> int:
    if len(encoded) > _MAX_INTEGER_BYTES:
        raise PickleError(f"the pickle has an integer of more than {_MAX_INTEGER_BYTES} bytes")
    return int.from_bytes(encoded, "little", signed=True)


def _decimal(line: bytes) -> int:
    return line == b"01" if line in (b"00", b"01") else int(line.removesuffix(b"L"))


def _text(encoded: bytes) -> str:
    return encoded.decode("utf-8", "surrogatepass")


def _python2_text(encoded: bytes) -> str:
    """Python 2 had one type for text and bytes; this decoding keeps every byte."""
    return encoded.decode("utf-8", "surrogateescape")


def _quoted(line: bytes) -> str:
    return _python2_text(codecs.decode(line[1:-1], "unicode_escape").encode("latin-1"))


def _by_code(table: dict[bytes, Callable[[_Machine], Any]]) -> dict[int, Callable[[_Machine], Any]]:
    return {code[0]: action for code, action in table.items()}


# Instructions that push one value.
_VALUES = _by_code(
    {
        b"N": lambda _: None,
        b"\x88": lambda _: True,
        b"\x89": lambda _: False,
        b"I": lambda m: _decimal(m.line()),
        b"L": lambda m: _decimal(m.line()),
        b"M": lambda m: m.number(2),
        b"J": lambda m: _integer(m.take(4)),
        b"\x8a": lambda m: _integer(m.counted(1)),
        b"\x8b": lambda m: _integer(m.counted(4)),
        b"F": lambda m: float(m.line()),
        b"G": lambda m: struct.unpack(">d", m.take(8))[0],
        b"S": lambda m: _quoted(m.line()),
        b"U": lambda m: _python2_text(m.counted(1)),
        b"T": lambda m: _python2_text(m.counted(4)),
        b"V": lambda m: m.line().decode("raw-unicode-escape"),
        b"\x8c": lambda m: _text(m.counted(1)),
        b"\x8d": lambda m: _text(m.counted(8)),
        b"C": lambda m: m.counted(1),
        b"B": lambda m: m.counted(4),
        b"\x8e": lambda m: m.counted(8),
        b"\x96": lambda m: m.counted(8),
        b")": lambda _: (),
        b"\x85": lambda m: tuple(m.pop(1)),
        b"\x86": lambda m: tuple(m.pop(2)),
        b"\x87": lambda m: tuple(m.pop(3)),
        b"t": lambda m: tuple(m.marked()),
        b"]": lambda _: [],
        b"\x8f": lambda _: [],
        b"l": lambda m: m.marked(),
        b"\x91": lambda m: m.marked(),
        b"}": lambda _: {},
        b"d": lambda m: _dictionary(m.marked()),
        b"2": lambda m: m.stack[-1],
        b"g": lambda m: m.memo[int(m.line())],
        b"j": lambda m: m.memo[m.number(4)],
        b"c": lambda m: _name(_text(m.line()), _text(m.line())),
        b"\x93": lambda m: _name(*m.pop(2)),
        b"R": lambda m: _call(*m.pop(2)),
        b"\x81": lambda m: _call(*m.pop(2)),
        b"\x92": lambda m: _call(*m.pop(3)[:2]),
        b"P": lambda m: m.refer(_text(m.line())),
        b"Q": lambda m: m.refer(m.stack.pop()),
    }
)

_EFFECTS = _by_code(
    {
        b"\x80": lambda m: m.take(1),  # PROTO
        b"\x95": lambda m: m.take(8),  # FRAME
        b"\x98": lambda _: None,  # READONLY_BUFFER
        b"0": lambda m: m.marks.pop() if m.marks[-1:] == [len(m.stack)] else m.stack.pop(),
        b"1": lambda m: m.marked(),
        b"a": lambda m: m.extend(m.pop(1)),
        b"e": lambda m: m.extend(m.marked()),
        b"\x90": lambda m: m.extend(m.marked()),
        b"s": lambda m: m.update(m.pop(2)),
        b"u": lambda m: m.update(m.marked()),
        b"b": lambda m: m.set_state(),
        b"p": lambda m: m.remember(int(m.line())),
        b"r": lambda m: m.remember(m.number(4)),
        b"\x94": lambda m: m.remember(len(m.memo)),
    }
)
