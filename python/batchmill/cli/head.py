"""Print the first rows, or draw their images."""

import argparse
import base64
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from batchmill.cli.opening import add_source_options, open_source, positive
from batchmill.cli.pictures import draw_sheet
from batchmill.cli.printing import Report, counted
from batchmill.columns import Bytes, Ragged
from batchmill.sources.source import for_numpy

_WIDTH = 100  # Of one value, in the text form.


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--rows", type=positive, help="how many (default: 5, or 32 images)")
    parser.add_argument("--images", metavar="OUT.png", help="draw a contact sheet in this file")
    add_source_options(parser)


def report(options: argparse.Namespace) -> Report:
    source = for_numpy(open_source(options))
    count = min(options.rows or (32 if options.images else 5), len(source))
    if options.images:
        drawn, problems = draw_sheet(source, count, options.images)
        return {"sheet": options.images, "columns": drawn, "count": count, "problems": problems}
    columns = {name: _plain(column) for name, column in source[:count].items()}
    return {"rows": [{name: columns[name][row] for name in columns} for row in range(count)]}


def lines(report: Report) -> Iterator[str]:
    if "sheet" in report:
        yield from report["problems"]
        columns = ", ".join(report["columns"])
        yield f"Drew {columns} of {counted(report['count'], 'row')} in {report['sheet']}"
        return
    if not report["rows"]:
        yield "no rows"
    for number, row in enumerate(report["rows"]):
        yield f"row {number}"
        for name, value in row.items():
            text = repr(_decoded(value) if isinstance(value, dict) else value)
            if len(text) > _WIDTH:
                text = f"{text[:_WIDTH]}... ({_extent(value)})"
            yield f"  {name}: {text}"


def _decoded(value: dict[str, str]) -> bytes:
    return base64.b64decode(value["base64"])


def _extent(value: Any) -> str:
    if isinstance(value, dict):
        return f"{len(_decoded(value)):,} bytes"
    return f"length {len(value):,}"


def _plain(column: Any) -> list[Any]:
    """The rows, of what JSON can hold."""
    if isinstance(column, Ragged):
        return Ragged(np.fromiter(_plain(column.values), object), column.offsets).tolist()
    if isinstance(column, Bytes):
        return [_text(row) for row in column]
    if column.dtype.kind == "f":
        # By way of text, a float32 keeps its short form: 0.1, not 0.10000000149011612.
        column = np.frompyfunc(_number, 1, 1)(column.astype(str))
    elif column.dtype.kind in "cmM":
        column = column.astype(str)
    return list(column.tolist())


def _number(text: str) -> float | str:
    return float(text) if math.isfinite(float(text)) else text


def _text(data: bytes) -> str | dict[str, str]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
