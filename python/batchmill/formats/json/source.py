"""`JSONLines`: an object on each line."""

from typing import Any

from batchmill import _core
from batchmill.formats.json.places import leaves_in
from batchmill.formats.tables.folders import table_files
from batchmill.schema import Columns, Spec, is_string, named_specs
from batchmill.sources.records.frames import index_frames
from batchmill.sources.records.source import RecordSource
from batchmill.sources.tables.outputs import Output
from batchmill.sources.tables.projection import Projected, Projection
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, listed

JSON_EXTENSIONS = r"(jsonl?|ndjson|jsonlines)(\.(gz|gzip|zstd?))?"
TAG = "jsonl"


class JSONLines(Projected, RecordSource):
    """Files with a JSON object on each line: plain, gzip or zstd.

    Each key is a column, as in `Parquet`: nested ones are named like `meta/source`, and a value of
    no regular type is its JSON text. `columns` is a list of names, or maps names to a spec or None.
    `on_error="skip"` leaves out bad lines, and lists them in `skipped`.

    >>> pile = bm.JSONLines("pile/*.jsonl.zst", ["text"])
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
        self._named = named_specs(columns)
        access = Access(storage_options, disk_cache, index).over(given := listed(paths))
        files = table_files(given, split, access, JSON_EXTENSIONS).paths
        super().__init__(files, on_error, self._find_schema, "JSONLines")

    def _find_schema(self) -> dict[str, Spec]:
        files = self._record_files
        findings = (note for file in files for note in file.index.findings if note[0] == "[")
        texts = (name for name, spec in (self._named or {}).items() if spec and is_string(spec))
        self._found = leaves_in(findings, texts)
        leaves = {name: found.leaf for name, found in self._found.items()}
        self._projection = Projection.of(leaves, self._named, files[0].path if files else "")
        return self._projection.schema

    def _framing(self) -> _core.Framing:
        return _core.json_lines_framing()

    def _index(self, files: list[_core.File]) -> list[_core.RecordIndex]:
        return index_frames(files, self._framing(), "auto", self._skip, self._access, TAG)

    def _build(self, names: list[str]) -> _core.Source:
        def parsed(outputs: list[tuple[str, Output]]) -> _core.Source:
            columns = [
                (
                    self._found[name].path,
                    output,
                    self._found[name].as_text,
                    name in self._projection.cast,
                )
                for name, output in outputs
            ]
            return self._parsed_by(_core.json_parser(columns))

        return self._projection.build(names, parsed)

    def _choices(self) -> Any:
        return super()._choices(), sorted(self._projection.cast)
