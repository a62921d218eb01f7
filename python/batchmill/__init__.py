"""Whole training batches from TFRecord, HDF5, pandas, .pt and .npy files, read natively.

What `__all__` lists here, in `batchmill.torch` and in `batchmill.ray` is public. The other modules
are not.
"""

from batchmill.columns import Bytes, Ragged
from batchmill.errors import CorruptDataError, Error, SchemaError, UnsupportedError
from batchmill.loader import Loader
from batchmill.pools import Pools
from batchmill.schema import Fixed, Sequence, VarLen
from batchmill.sources.arrays.arrays import Arrays
from batchmill.sources.arrays.hdf5 import HDF5
from batchmill.sources.arrays.pandas_hdf import PandasHDF
from batchmill.sources.joins import concat, zip
from batchmill.sources.open import open
from batchmill.sources.records.custom import Records
from batchmill.sources.records.framings import Delimited, FixedSize, LengthPrefixed, TFRecordFraming
from batchmill.sources.records.native_parser import NativeParser, get_include
from batchmill.sources.records.tfrecord import TFRecord
from batchmill.sources.source import Source
from batchmill.streams.background import AUTOTUNE
from batchmill.streams.stream import Stream, from_generator
from batchmill.writer import TFRecordWriter

__version__ = "0.1.0"

__all__ = [
    "AUTOTUNE",
    "HDF5",
    "Arrays",
    "Bytes",
    "CorruptDataError",
    "Delimited",
    "Error",
    "Fixed",
    "FixedSize",
    "LengthPrefixed",
    "Loader",
    "NativeParser",
    "PandasHDF",
    "Pools",
    "Ragged",
    "Records",
    "SchemaError",
    "Sequence",
    "Source",
    "Stream",
    "TFRecord",
    "TFRecordFraming",
    "TFRecordWriter",
    "UnsupportedError",
    "VarLen",
    "concat",
    "from_generator",
    "get_include",
    "open",
    "zip",
]
