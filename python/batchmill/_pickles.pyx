# cython: auto_pickle=False, freethreading_compatible=True, annotation_typing=False
"""Reads a pickle as data. Nothing that it names is imported or called."""

cimport cython

import codecs
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

_MAX_KEY_ITEMS = 64
_MAX_INTEGER_BYTES = 128
_LAST_PROTOCOL = 5
_CUT = "the pickle is cut short"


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


class PickleLimitError(PickleError):
    """The pickle may be sound, but is not one that can be parsed here."""


def parse(data: bytes, start: int = 0) -> Parsed:
    """Parses the pickle that begins at `start`.

    The result is made of None, numbers, strings, bytes, tuples, lists, dicts and the three inert
    classes above. Sets become lists. Time and memory are linear in the pickle's size, but the
    result may hold cycles and share parts, so a caller that walks it must bound the walk.
    """
    cdef _Machine machine = _Machine(bytes(data), start)  # h5py gives a subclass.
    try:
        return Parsed(machine.run(), machine.at, machine.persistent)
    except PickleError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        if machine.at >= len(data):
            raise CutPickleError(_CUT) from error
        raise PickleError(f"the pickle is invalid near its byte {machine.at - start}") from error


@cython.final
cdef class _Machine:
    """The stack machine that the `pickletools` module documents, for protocols 0 to 5."""

    cdef bytes data
    cdef Py_ssize_t at
    cdef list stack, marks, persistent
    cdef dict memo

    def __init__(self, bytes data not None, Py_ssize_t start):
        self.data, self.at = data, start
        self.stack, self.marks, self.persistent, self.memo = [], [], [], {}

    cdef run(self):
        cdef unsigned char code
        while (code := self.byte()) != b".":
            if not self.change(code):
                self.stack.append(self.make(code))
        return self.stack.pop()

    cdef bint change(self, unsigned char code) except -1:
        """Carries out an instruction that pushes no value, and says whether this was one."""
        cdef list stack = self.stack
        if code == b"q":
            self.memo[self.byte()] = stack[-1]
        elif code == b"r":
            self.memo[self.number(4)] = stack[-1]
        elif code == b"p":
            self.memo[int(self.line())] = stack[-1]
        elif code == 0x94:  # MEMOIZE
            self.memo[len(self.memo)] = stack[-1]
        elif code == b"(":
            self.marks.append(len(stack))
        elif code == b"0":
            (self.marks if self.marks[-1:] == [len(stack)] else stack).pop()
        elif code == b"1":
            self.marked()
        elif code in (b"a", b"e", 0x90):  # APPEND, APPENDS, ADDITEMS
            items = self.pop(1) if code == b"a" else self.marked()
            if type(stack[-1]) is not Call:
                stack[-1].extend(items)
        elif code in b"su":
            items = self.pop(2) if code == b"s" else self.marked()
            if type(stack[-1]) is not Call:
                stack[-1].update(_dictionary(items))
        elif code == b"b":
            state = stack.pop()
            if type(stack[-1]) is Call:
                stack[-1].state = state
        elif code == 0x80:  # PROTO
            if self.byte() > _LAST_PROTOCOL:
                raise PickleLimitError(f"the pickle's protocol is later than {_LAST_PROTOCOL}")
        elif code == 0x95:  # FRAME
            self.take(8)
        else:
            return code == 0x98  # READONLY_BUFFER
        return True

    cdef make(self, unsigned char code):
        """The value that an instruction pushes: a container or an object, or else a plain one."""
        if code == b"h":
            return self.memo[self.byte()]
        if code == b"j":
            return self.memo[self.number(4)]
        if code == b"g":
            return self.memo[int(self.line())]
        if code == b"2":
            return self.stack[-1]
        if code == b")":
            return ()
        if 0x85 <= code <= 0x87:  # TUPLE1 to TUPLE3
            return tuple(self.pop(code - 0x84))
        if code == b"t":
            return tuple(self.marked())
        if code in (b"]", 0x8F):  # EMPTY_LIST, EMPTY_SET
            return []
        if code in (b"l", 0x91):  # LIST, FROZENSET
            return self.marked()
        if code == b"}":
            return {}
        if code == b"d":
            return _dictionary(self.marked())
        if code == b"c":
            module = _text(self.line())
            return Name(f"{module}.{_text(self.line())}")
        if code == 0x93:  # STACK_GLOBAL
            return Name(".".join(self.pop(2)))
        if code in (b"R", 0x81, 0x92):  # REDUCE, NEWOBJ, NEWOBJ_EX
            items = self.pop(3 if code == 0x92 else 2)
            return _call(items[0], items[1])
        if code == b"i":  # Python 2 wrote this and the next for its old kind of class.
            return _call(self.make(b"c"), tuple(self.marked()))
        if code == b"o":
            items = self.marked()
            return _call(items[0], tuple(items[1:]))
        if 0x82 <= code <= 0x84:  # EXT1, EXT2, EXT4
            return Name(f"extension {self.number(1 << (code - 0x82))}")
        if code in b"PQ":
            reference = Persistent(_text(self.line()) if code == b"P" else self.stack.pop())
            self.persistent.append(reference)
            return reference
        return self.plain(code)

    cdef plain(self, unsigned char code):
        if code == b"N":
            return None
        if code in (0x88, 0x89):  # NEWTRUE, NEWFALSE
            return code == 0x88
        if code in b"KM":
            return self.number(1 if code == b"K" else 2)
        if code == b"J":
            return <int><unsigned int>self.number(4)
        if code in (0x8A, 0x8B):  # LONG1, LONG4
            return _integer(self.counted(1 if code == 0x8A else 4))
        if code in b"IL":
            line = self.line()
            return line == b"01" if line in (b"00", b"01") else int(line.removesuffix(b"L"))
        if code == b"F":
            return float(self.line())
        if code == b"G":
            return struct.unpack(">d", self.take(8))[0]
        if code in (b"X", 0x8C, 0x8D):  # BINUNICODE, and its short and long forms
            return _text(self.counted(4 if code == b"X" else 1 if code == 0x8C else 8))
        if code == b"V":
            return self.line().decode("raw-unicode-escape")
        if code in b"TU":
            return _python2_text(self.counted(4 if code == b"T" else 1))
        if code == b"S":
            return _python2_text(codecs.decode(self.line()[1:-1], "unicode_escape").encode("latin-1"))
        if code in (b"B", b"C", 0x8E, 0x96):  # BINBYTES, its short and long forms, and BYTEARRAY8
            return self.counted(4 if code == b"B" else 1 if code == b"C" else 8)
        raise LookupError(code)

    cdef unsigned char byte(self) except? 0:
        if self.at >= len(self.data):
            raise CutPickleError(_CUT)
        self.at += 1
        return self.data[self.at - 1]

    cdef bytes take(self, size_t size):
        if size > <size_t>(len(self.data) - self.at):
            raise CutPickleError(_CUT)
        self.at += size
        return self.data[self.at - <Py_ssize_t>size : self.at]

    cdef size_t number(self, int size) except? 0:
        cdef size_t value = 0
        cdef int i
        for i in range(size):
            value |= <size_t>self.byte() << (8 * i)
        return value

    cdef bytes counted(self, int size):
        return self.take(self.number(size))

    cdef bytes line(self):
        cdef Py_ssize_t end = self.data.find(b"\n", self.at)
        if end < 0:
            raise CutPickleError(_CUT)
        return self.take(end + 1 - self.at)[:-1]

    cdef list pop(self, Py_ssize_t count):
        cdef Py_ssize_t start = len(self.stack) - count
        if start < 0 or count < 0:
            raise IndexError(count)
        items = self.stack[start:]
        del self.stack[start:]
        return items

    cdef list marked(self):
        return self.pop(len(self.stack) - self.marks.pop())


cdef dict _dictionary(list items):
    keys = [key if type(key) is str else _key(key) for key in items[::2]]
    return dict(zip(keys, items[1::2], strict=True))


cdef _key(key):
    """Something that is safe to hash: hashing a tuple recurses without a limit."""
    cdef list parts = [key]
    for part in parts:
        if type(part) is list:
            return Call("builtins.frozenset", ())
        if type(part) is tuple:
            if len(parts) + len(part) > 1 + _MAX_KEY_ITEMS:
                raise PickleLimitError("the pickle has a deeply nested or very long tuple as a key")
            parts.extend(part)
    return key


cdef _call(function, args):
    if type(args) is not tuple:
        raise TypeError(type(args))
    name = function.dotted if type(function) is Name else "an object"
    if name in ("collections.OrderedDict", "collections.defaultdict") and not (
        args and isinstance(args[0], list) and args[0]
    ):
        return {}
    return Call(name, args)


cdef _integer(bytes encoded):
    if len(encoded) > _MAX_INTEGER_BYTES:
        return Call("builtins.int", ())
    return int.from_bytes(encoded, "little", signed=True)


cdef str _text(bytes encoded):
    return encoded.decode("utf-8", "surrogatepass")


cdef str _python2_text(bytes encoded):
    """Python 2 had one type for text and bytes; this decoding keeps every byte."""
    return encoded.decode("utf-8", "surrogateescape")
