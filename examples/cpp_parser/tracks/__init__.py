"""Files of named GPS tracks, each of any number of points.

>>> for batch in bm.Loader(tracks.open("rides-*.tracks"), 256, shuffle=True):
...     points = batch["points"].to_padded()
"""

import batchmill as bm
from tracks._parser import capsule

SCHEMA = {
    "id": bm.Fixed("uint32"),
    "name": bm.Fixed("bytes"),
    "points": bm.Sequence(bm.Fixed("float32", 2)),
}


def open(paths: str | list[str]) -> bm.Records:
    return bm.Records(paths, bm.LengthPrefixed("<I"), bm.NativeParser(capsule, SCHEMA))
