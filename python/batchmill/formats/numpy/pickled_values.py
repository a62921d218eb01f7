"""What the objects in a parsed pickle are to a walk for columns."""

from typing import Any

from batchmill import _pickles
from batchmill._pickles import Call
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.numpy import pickled_numpy
from batchmill.sources.arrays.entries import Unreadable
from batchmill.sources.arrays.leaves import BFloat16, Budget
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes

MAX_PICKLE = 1 << 30
_SETTINGS = ("torch.Size", "torch.device", "argparse.Namespace")


def budget_for(size: int) -> Budget:
    return Budget((1 << 14) + 8 * size)


def check_size(place: str, size: int) -> None:
    if size > MAX_PICKLE:
        raise UnsupportedError(
            f"{place}: its pickle is over {MAX_PICKLE} bytes. Save tensors or arrays of numbers "
            "rather than Python objects, or split the file"
        )


def read_checked(opened: OpenFile, stored: StoredBytes, place: str) -> bytes:
    check_size(place, stored.size)
    return opened.read_checked(stored, place)


def refusal(place: str, error: Exception) -> CorruptDataError | UnsupportedError:
    """The error for a pickle that could not be parsed, or that contradicts itself."""
    kind = UnsupportedError if isinstance(error, _pickles.PickleLimitError) else CorruptDataError
    return kind(f"{place}: {error}")


def plain_value(value: Any, advice: str) -> Any:
    """An array, a scalar or bytes for a call that makes one; `Unreadable` for any other call."""
    if not isinstance(value, Call):
        return value
    if (array := pickled_numpy.as_numpy(value)) is not None:
        return array
    if (bits := pickled_numpy.bfloat16_bits(value)) is not None:
        return BFloat16(bits)
    if (data := pickled_numpy.as_bytes(value)) is not None:
        return data
    missed = value.function not in _SETTINGS
    return Unreadable(f"only running {value.function!r} would rebuild it. {advice}", missed)
