"""What `Parquet` and `Arrow` have in common: files whose columns are matched by name."""

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.base.progress import map_files
from batchmill.errors import CorruptDataError, SchemaError
from batchmill.formats.files.folder import Folder
from batchmill.formats.tables.arrow import ArrowTable, Constants
from batchmill.formats.tables.file import TableFile
from batchmill.formats.tables.folders import TableFiles, partitions
from batchmill.formats.tables.hugging_face import class_names
from batchmill.formats.tables.types import Storage, Stored, pyarrow
from batchmill.schema import Columns, DType, named_specs
from batchmill.sources.bare import Skipped, Way
from batchmill.sources.handover import array_handover
from batchmill.sources.meanings import NOTHING, Agreed, Meaning, agreed
from batchmill.sources.stored import StoredSource, open_each
from batchmill.sources.tables.leaves import Leaf, nested, reconciled
from batchmill.sources.tables.outputs import Output, flag_output
from batchmill.sources.tables.projection import Projected, Projection
from batchmill.storage.access import Access, file_at
from batchmill.storage.files import cost_of
from batchmill.storage.manifest import Published
from batchmill.storage.published import entries_of

_SAMPLED_FILES, _SAMPLED_ROWS = 4, 100_000


class TableSource(Projected, StoredSource):
    def __init__(
        self,
        tables: Sequence[TableFile],
        columns: Columns,
        skipped: Sequence[Skipped] = (),
        root: str | None = None,
        access: Access | None = None,
    ) -> None:
        """`root` is the folder in which the files were found."""
        named = named_specs(columns)
        self._tables = list(tables)
        self._folder = None if root is None else Folder(root, access or Access())
        said = partitions([table.path for table in tables], root or "")
        # For each file, the columns that it has and those that its folders stand for.
        held = [[table, *_constants(table, own)] for table, own in zip(tables, said, strict=True)]
        self._held = [each for each in held if each[0].rows] or held
        files = [
            (held[0].path, {n: s.leaf for t in held for n, s in t.stored.items()})
            for held in self._held
        ]
        leaves = reconciled(files)
        self._projection = Projection(leaves, {})
        wanted = [n for n in leaves if named is None or any(n.startswith(f"{k}/") for k in named)]
        self._projection = Projection.of(
            leaves | self._sampled_leaves(wanted), named, tables[0].path if tables else ""
        )
        super().__init__(
            self._projection.schema, [(table.file, table.rows) for table in tables], skipped
        )

    def _sampled_leaves(self, names: list[str]) -> dict[str, Leaf]:
        """Those whose metadata leaves open whether anything in their lists is missing."""
        found = {}
        for name in names:
            leaf = self._projection.leaves[name]
            for level in range(0 if leaf.reason else len(leaf.lists) + 1):
                unsure = [held for held in self._held if held[0].unsure.get(name, 0) >> level & 1]
                if not leaf.missing >> level & 1 and any(
                    self._lacks(held, name, level) for held in unsure[:_SAMPLED_FILES]
                ):
                    found[name] = leaf = replace(leaf, missing=leaf.missing | 1 << level)
        return found

    def _lacks(self, held: list[TableFile], name: str, level: int) -> bool:
        handover = array_handover({name: nested(np.dtype(bool), level)})
        with contextlib.suppress(CorruptDataError):  # Reading those rows will say so.
            flags = self._native_of([held], [(name, flag_output(name, level))])
            step = max(1, held[0].rows // _SAMPLED_ROWS)
            # Of a large file, its first and its last rows.
            rows = (
                np.arange(flags.size)
                if step == 1
                else np.r_[: _SAMPLED_ROWS // 20, flags.size - _SAMPLED_ROWS // 20 : flags.size]
            )
            values = _core.read(flags, rows, handover)[name]
            for _ in range(level):
                values = values.values
            return not values.all()
        return False

    def _build(self, names: list[str]) -> _core.Source:
        source = self._projection.build(names, lambda outputs: self._native_of(self._held, outputs))
        for name, common in self._agreed(names).items():
            source = common.applied(
                source, names.index(name), (held[0].rows for held in self._held)
            )
        return source

    def _native_of(
        self, files: list[list[TableFile]], outputs: list[tuple[str, Output]]
    ) -> _core.Source:
        names = list(dict.fromkeys(name for name, _ in outputs))

        def find(held: list[TableFile], stop: _core.Stop) -> dict[str, tuple[Stored, _core.Pieces]]:
            found = {}
            for table in held:
                own = [n for n in names if n in table.stored and table.stored[n].leaf.has_values]
                for name, pieces in table.pieces(own, stop).items() if own else ():
                    found[name] = table.stored[name], pieces
            return found

        def way_of(each: tuple[Any, dict[str, tuple[Stored, _core.Pieces]]]) -> Any:
            return {
                n: (s.storage, s.kind, s.scalar, s.scale, str(s.leaf.dtype))
                for n, (s, _) in each[1].items()
            }

        costs = [cost_of(held[0].file) if held[0].file else 0 for held in files]
        found = zip(files, map_files(find, files, costs, "Indexing"), strict=True)
        runs = [list(run) for _, run in itertools.groupby(found, way_of)] or [[]]
        return _core.concat([self._run_of(run, outputs) for run in runs])

    def _run_of(self, run: list[Any], outputs: list[tuple[str, Output]]) -> _core.Source:
        """Of files that store these leaves alike."""
        columns = []
        for name, output in outputs:
            common = self._projection.leaves[name]
            steps = ((_core.TableStep.list, 4),) * len(common.lists)
            own = Stored(common, Storage(steps, _core.TableLayout.fixed, 1))
            pieces = [found[name][1] for _, found in run if name in found]
            own = run[0][1][name][0] if pieces else own
            factor = _factor(
                own.leaf, self._projection.schema.get(name, common.spec).dtype, common, name
            )
            conversion = _core.Conversion(
                own.kind, own.scalar, factor, own.scale, name in self._projection.cast
            )
            is_exact = common.dtype == own.leaf.dtype and not common.is_decimal
            may_fail = (common.missing and any(output.required)) or name in self._projection.cast
            columns.append((output, own.storage, conversion, may_fail or not is_exact, pieces))
        return _core.table([(os.fsencode(held[0].path), held[0].rows) for held, _ in run], columns)

    def _agreed(self, names: list[str]) -> dict[str, Agreed]:
        known: dict[int, dict[str, Meaning]] = {}  # Files of one schema share its notes.
        for notes in (held[0].notes for held in self._held if id(held[0].notes) not in known):
            known[id(notes)] = {
                n: Meaning(dict(enumerate(c))) for n, c in class_names(notes).items()
            }
        by_file = [known[id(held[0].notes)] for held in self._held]
        return {
            name: agreed(
                name,
                self._schema[name],
                [own.get(name, NOTHING) for own in by_file],
                lambda number: self._held[number][0].path,
                "Write them again alike",
            )
            for name in names
            if any(name in own for own in known.values())
        }

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        found = {name: common.meaning for name, common in self._agreed(names).items()}
        for name in (name for name in names if name.endswith("/path") and self._folder):
            if self._projection.leaves.get(name.removesuffix("path") + "bytes", Leaf(None)).missing:
                found[name] = Meaning(folder=self._folder)
        return found

    def _samples(self) -> list[Any]:
        """Files of other partitions may have the same bytes."""
        in_memory = (
            table for held in self._held for table in held if isinstance(table, ArrowTable)
        )
        return [*super()._samples(), *(table.sample() for table in in_memory)]

    def _choices(self) -> Any:
        in_memory = (table for table in self._tables if isinstance(table, ArrowTable))
        return sorted(self._projection.cast), [table.digest() for table in in_memory]

    def _storage(self) -> list[Way]:
        stored = (
            (table, name)
            for table in self._tables[:1000]
            for name in self._schema
            if name in table.stored
        )
        return [Way(name, tuple(filter(None, [table.codec(name)]))) for table, name in stored]

    def _release(self) -> None:
        super()._release()
        for table in self._tables:
            table._release()


def open_tables(
    kind: Callable[[_core.File, Published | None], TableFile],
    reader: str,
    found: TableFiles,
    access: Access,
    skip: bool,
) -> tuple[list[TableFile], list[Skipped]]:
    pyarrow()
    files = [file_at(path) for path in found.paths]
    entries = entries_of(files, access)
    tables, skipped = open_each(files, lambda file: kind(file, entries[file]), reader, skip)
    for table in [table for table in tables if table.slow_path][:1]:
        warn(table.slow_path)
    return tables, skipped


def _constants(table: TableFile, said: dict[str, Any]) -> list[TableFile]:
    said = {name: value for name, value in said.items() if name not in table.stored}
    return [Constants(said, table.rows)] if said else []


def _factor(own: Leaf, wanted: DType, common: Leaf, name: str) -> int:
    """From a file's unit of time to the one that is read."""
    if not isinstance(own.dtype, np.dtype) or own.dtype.kind not in "mM":
        return 1
    target = wanted if isinstance(wanted, np.dtype) and wanted.kind in "mM" else common.dtype
    factor = int(np.array(1, own.dtype).astype(target).astype(np.int64))
    if not factor:
        raise SchemaError(f"column {name!r} is {own.dtype}, which {target} cannot hold")
    return factor
