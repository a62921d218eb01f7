"""NumPy's .npz files: zip files of .npy files."""

from batchmill.base.messages import listing
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.numpy import npy
from batchmill.formats.numpy.pickled_values import read_checked
from batchmill.sources.arrays.entries import Entry, Unreadable
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes
from batchmill.storage.zip import Member, check_header, zip_member

_READ_AT_OPENING = 4 << 20  # The most of a member that is read to tell what is wrong with it.


def npz_columns(
    opened: OpenFile, members: dict[str, Member], wanted: list[str] | None
) -> dict[str, Entry]:
    arrays = [
        name for name in members if name.endswith(".npy") and not name.startswith("__MACOSX/")
    ]
    for name in members.keys() - arrays:
        check_header(opened, members[name])  # Its name may be a damaged one.
    if members and not arrays:
        raise UnsupportedError(
            f"{opened.path}: this zip file is neither .npz nor torch.save's. Unpack it, or read it "
            f"with the program that wrote it. It holds {listing(map(repr, members))}"
        )
    columns: dict[str, Entry] = {}
    for member in arrays:
        name, place = member.removesuffix(".npy") or member, f"{opened.path}, member {member!r}"
        try:
            stored = zip_member(opened, members[member])
            columns |= _member_columns(opened, stored, name, place, wanted)
        except UnsupportedError as error:
            columns[name] = Unreadable(str(error).removeprefix(f"{place}: "))
    return columns


def _member_columns(
    opened: OpenFile, stored: StoredBytes, name: str, place: str, wanted: list[str] | None
) -> dict[str, Entry]:
    is_small = stored.size <= _READ_AT_OPENING
    try:
        header, origin = npy.read_header(opened, stored, place)
        if not header.dtype.hasobject:
            return npy.array_columns(opened, stored, header, origin, name, place)
    except (CorruptDataError, UnsupportedError):
        # Only the checksum tells damage from something unknown.
        if is_small and not read_checked(opened, stored, place).startswith(npy.MAGIC):
            raise UnsupportedError("it is no .npy data") from None
        raise
    # Only its pickle tells which columns it has.
    if wanted is None or any(f"{each}/".startswith(f"{name}/") for each in wanted):
        return npy.object_columns(opened, stored, origin, name, place)
    return {name: Unreadable("it was not asked for", missed=False)}
