"""`Parquet` and `Arrow`."""

from typing import Any

from batchmill.formats.tables.arrow import ArrowFile, ArrowTable
from batchmill.formats.tables.folders import table_files
from batchmill.formats.tables.hugging_face import table_and_order
from batchmill.formats.tables.parquet import ParquetFile
from batchmill.formats.tables.source import TableSource, open_tables
from batchmill.formats.tables.types import pyarrow
from batchmill.schema import Columns
from batchmill.sources.joins import concat
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, listed

PARQUET_EXTENSIONS = "parquet|parq|pq|pqt"
ARROW_EXTENSIONS = "arrows?|feather|ipc"


class Parquet(TableSource):
    """Parquet files, or a folder of them with any partitions, read page by page where they lie.

    `columns` is a list of names, or maps names to a spec or None. Each leaf of a struct is a
    column, such as `image/bytes`. `split` chooses among those of a Hugging Face folder.
    `on_error="skip"` leaves out files that are cut.

    >>> web = bm.Parquet("s3://lab/web/", ["text", "score"])
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        columns: Columns = None,
        *,
        split: str | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        access = Access(storage_options, disk_cache, index).over(given := listed(paths))
        found = table_files(given, split, access, PARQUET_EXTENSIONS)
        tables, skipped = open_tables(ParquetFile, "Parquet", found, access, skips_damage(on_error))
        super().__init__(tables, columns, skipped, found.root, access)


class Arrow(TableSource):
    """Arrow's files, streams and Feather files, or a table in memory, without a copy.

    A table is anything with `__arrow_c_stream__`, as in pyarrow, polars, DuckDB and pandas, or a
    Hugging Face `Dataset`. The other arguments are as for `Parquet`.

    >>> bm.Arrow(pyarrow.table({"x": [1, 2]}))[:]
    {'x': array([1, 2])}
    """

    __module__ = "batchmill"

    def __new__(cls, paths_or_table: Any = None, columns: Columns = None, **options: Any) -> Any:
        """A `Dataset` is a view of its table."""
        if type(paths_or_table).__module__.partition(".")[0] != "datasets":
            return super().__new__(cls)
        if isinstance(paths_or_table, dict) and (split := options.pop("split", None)):
            paths_or_table = paths_or_table[split]
        table, order = table_and_order(paths_or_table)
        whole = cls(table, columns, **options)
        return concat([whole]) if order is None else whole.subset(order)

    def __init__(
        self,
        paths_or_table: Any,
        columns: Columns = None,
        *,
        split: str | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip = skips_damage(on_error)
        if hasattr(paths_or_table, "__arrow_c_stream__"):
            if split is not None:
                raise ValueError("split= is for folders. Of a table, take rows with filter()")
            table = pyarrow().RecordBatchReader.from_stream(paths_or_table).read_all()
            super().__init__([ArrowTable(table)], columns)
            return
        access = Access(storage_options, disk_cache, index).over(given := listed(paths_or_table))
        found = table_files(given, split, access, ARROW_EXTENSIONS)
        tables, skipped = open_tables(ArrowFile, "Arrow", found, access, skip)
        super().__init__(tables, columns, skipped, found.root, access)
