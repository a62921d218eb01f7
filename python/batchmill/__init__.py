"""Whole training batches from records, images and arrays, on disk or in a bucket, read natively.

What `__all__` lists is public: here, and in `batchmill.images`, `.torch`, `.lightning`,
`.transformers` and `.ray`. The other modules are not.
"""

from batchmill import images
from batchmill.columns import Bytes, Ragged, cumulative_lengths
from batchmill.errors import CorruptDataError, Error, SchemaError, UnsupportedError
from batchmill.formats.anndata.source import AnnData
from batchmill.formats.arrays import Arrays
from batchmill.formats.custom.framings import Delimited, FixedSize, LengthPrefixed, TFRecordFraming
from batchmill.formats.custom.native_parser import NativeParser, get_include
from batchmill.formats.custom.source import Records
from batchmill.formats.files.source import Files
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.json.source import JSONLines
from batchmill.formats.open import open
from batchmill.formats.pandas.source import PandasHDF
from batchmill.formats.tables.sources import Arrow, Parquet
from batchmill.formats.tar.source import Tar
from batchmill.formats.tfds.source import TFDS
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.formats.tfrecord.writer import TFRecordWriter
from batchmill.formats.zarr.source import Zarr
from batchmill.loader.loader import Loader
from batchmill.loader.mix import Mix
from batchmill.loader.pools import Pools
from batchmill.loader.samplers import Balanced, Weighted
from batchmill.schema import Fixed, Sequence, VarLen
from batchmill.sources.arrays.variables import Variable
from batchmill.sources.joins import concat, zip
from batchmill.sources.source import Source
from batchmill.storage.disk_cache import DiskCache
from batchmill.streams.background import AUTOTUNE
from batchmill.streams.stream import Stream, from_generator
from batchmill.text import tokenize

__version__ = "0.1.0"

__all__ = [
    "AUTOTUNE",
    "HDF5",
    "TFDS",
    "AnnData",
    "Arrays",
    "Arrow",
    "Balanced",
    "Bytes",
    "CorruptDataError",
    "Delimited",
    "DiskCache",
    "Error",
    "Files",
    "Fixed",
    "FixedSize",
    "JSONLines",
    "LengthPrefixed",
    "Loader",
    "Mix",
    "NativeParser",
    "PandasHDF",
    "Parquet",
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
    "Tar",
    "UnsupportedError",
    "VarLen",
    "Variable",
    "Weighted",
    "Zarr",
    "concat",
    "cumulative_lengths",
    "from_generator",
    "get_include",
    "images",
    "open",
    "tokenize",
    "zip",
]
