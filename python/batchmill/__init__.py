"""Whole training batches from TFRecord, HDF5, pandas, .pt and .npy files, read natively.

What `__all__` lists here, in `batchmill.torch` and in `batchmill.ray` is public. The other modules
are not.
"""

from batchmill.columns import Bytes, Ragged
from batchmill.errors import CorruptDataError, Error, SchemaError, UnsupportedError
from batchmill.schema import Fixed, Sequence, VarLen
from batchmill.sources.source import Source

__version__ = "0.1.0"

__all__ = [
    "Bytes",
    "CorruptDataError",
    "Error",
    "Fixed",
    "Ragged",
    "SchemaError",
    "Sequence",
    "Source",
    "UnsupportedError",
    "VarLen",
]
