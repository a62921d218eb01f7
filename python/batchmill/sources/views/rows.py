"""Views that arrange rows."""

from collections.abc import Sequence as Many
from dataclasses import dataclass

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import warn
from batchmill.schema import Fixed, Sequence, Spec, column_type, dense_spec
from batchmill.sources.indices import Int64s
from batchmill.sources.views.view import Base, Build, View


@dataclass(eq=False)
class Subset(View):
    rows: Int64s

    def build(self, bases: Many[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        return _core.subset(build(bases[0], list(schema)), self.rows)

    def key(self, keys: list[str]) -> str:
        return digest("subset", *keys, self.rows)


@dataclass
class Windows(View):
    length: int
    stride: int

    def schema(self, bases: Many[Base]) -> dict[str, Spec]:
        return {name: self._windowed(name, spec) for name, spec in bases[0]._schema.items()}

    def build(self, bases: Many[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        types = [column_type(name, spec) for name, spec in schema.items()]
        base, outline = build(bases[0], list(schema)), bases[0]._outline
        return _core.windows(base, outline, types, length=self.length, stride=self.stride)

    def key(self, keys: list[str]) -> str:
        return digest("windows", *keys, self.length, self.stride)

    def warn_of_losses(self, base: Base, windows: int) -> None:
        if windows == 0 and len(base) > 0:
            warn(
                f"There is no window: each needs {self.length} rows in a run from one file, and "
                f"the source's {len(base):,} rows have no such run. Use a shorter length"
            )
        elif self.length > 1 and base._outline.window_spans_gap(self.length):
            warn(
                "Some windows join rows that are not neighbours in their file, since they are cut "
                "from a subset or a split. Call windows() first and take the subset of that, or "
                "subset by slices"
            )
        elif self.length > 1 and base.skipped:
            read = {file.path for file in base.files if file.rows}
            if holed := [entry.path for entry in base.skipped if entry.path in read]:
                warn(
                    f"{holed[0]}: damaged records were left out, so a window may join rows that "
                    'are not neighbours. on_error="raise" refuses such a file'
                )

    def _windowed(self, name: str, spec: Spec) -> Spec:
        stored = column_type(name, spec)
        if stored.depth == 0:
            shape = spec.shape if isinstance(spec, Fixed) else stored.shape
            return dense_spec(spec.dtype, (self.length, *shape))
        column_type(name, Sequence(spec))  # Refuses lists that nest too deep.
        return Sequence(spec)


@dataclass
class RowNumbers(View):
    """Has no base."""

    name: str
    rows: int

    def schema(self, bases: Many[Base]) -> dict[str, Spec]:
        return {self.name: Fixed("int64")}

    def build(self, bases: Many[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        numbers = _core.row_numbers(self.rows)
        return numbers if schema else _core.select(numbers, [])

    def key(self, keys: list[str]) -> str:
        return digest(self.rows)
