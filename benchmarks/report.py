"""Judges comparisons by their targets, and writes the table and the chart."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.checksum import same_rows
from benchmarks.comparison import Comparison, Results, Run

Line = dict[str, Any]
BROKEN = ("failed", "other values")  # Verdicts that make the whole run fail.

_PACKAGES = ["batchmill", "numpy", "torch", "tensorflow-cpu", "nvidia-dali-cuda120", "tfrecord"]
_PACKAGES += [
    "h5py",
    "pandas",
    "tables",
    "obstore",
    "webdataset",
    "pyarrow",
    "polars",
    "datasets",
    "tokenizers",
    "orjson",
    "soundfile",
    "tensorstore",
    "grain",
]


def machine() -> dict[str, Any]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {
        package: found.version
        for package in _PACKAGES
        for found in importlib.metadata.distributions(name=package)
    }
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "versions": {"Python": platform.python_version(), **versions},
    }


def number(value: float) -> str:
    """Three significant digits."""
    if abs(value) >= 1e6:
        return f"{value / 1e6:.3g} M"
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def judge(comparison: Comparison, results: Results) -> Line:
    """One line of the table, as plain data."""
    ours, theirs = comparison.ours, comparison.theirs
    line = {key: getattr(comparison, key) for key in ("at_least", "at_most", "unit", "headline")}
    for run in comparison.runs:
        for key, verdict in {"error": "failed", "unavailable": "not run"}.items():
            if key in results[run.name]:
                return line | {"verdict": verdict, "notes": [results[run.name][key]]}

    line["ours"] = line["value"] = ours.value(results)
    line["notes"] = [text.format(number(q.value(results))) for text, q in comparison.notes.items()]
    if theirs:
        line["theirs"] = theirs.value(results)
        line["value"] /= line["theirs"]
    if comparison.at_least is not None:
        line["verdict"] = "met" if line["value"] >= comparison.at_least else "missed"
    elif comparison.at_most is not None:
        line["verdict"] = "met" if line["value"] <= comparison.at_most else "missed"
    else:
        line["verdict"] = "no target"

    if isinstance(ours, Run) and isinstance(theirs, Run):
        mine, peer = results[ours.name], results[theirs.name]
        if "variant" in peer:
            line["notes"].append(peer["variant"])
        if "private_mb" in mine and "private_mb" in peer:
            peaks = [f"{figures['private_mb']:,.0f}" for figures in (mine, peer)]
            line["notes"].append(f"{' and '.join(peaks)} MB")
        if "rows" in mine and "rows" in peer:
            line["rows_checked"] = min(len(mine["rows"].hashes), len(peer["rows"].hashes))
            if not same_rows(mine["rows"], peer["rows"]):
                line["verdict"] = "other values"
    return line


def middle_round(rounds: Sequence[Line]) -> Line:
    """The line whose ratio is the median, with the range of all. A broken round stands for all."""
    if unjudged := [line for line in rounds if line["verdict"] in BROKEN or "value" not in line]:
        return min(unjudged, key=lambda line: line["verdict"] not in BROKEN)
    worst_first = sorted(
        rounds, key=lambda line: line["value"], reverse=rounds[0]["at_most"] is not None
    )
    return worst_first[(len(rounds) - 1) // 2] | {"values": [line["value"] for line in rounds]}


def cells(name: str, line: Line) -> list[str]:
    unit = line["unit"] if line["unit"] in ("%", "x") else f" {line['unit']}"
    suffix = "x" if "theirs" in line else unit
    bounds = {"at least": line["at_least"], "at most": line["at_most"]}
    target = "".join(f"{k} {number(v)}{suffix}" for k, v in bounds.items() if v is not None)
    verdict, values = line["verdict"], line.get("values", [])
    return [
        name,
        *(f"{number(line[side])}{unit}" if side in line else "" for side in ("ours", "theirs")),
        f"{number(line['value'])}x" if "theirs" in line else "",
        f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else "",
        target if "value" in line else "",
        {"no target": "", "met": "met", "not run": "not run"}.get(verdict, f"**{verdict}**"),
        "; ".join(" ".join(note.split()) for note in line["notes"]),
    ]


def table(report: dict[str, Any]) -> str:
    """Markdown, with a third-level heading for the chart's rows and for each section."""
    host, lines = report["machine"], report["comparisons"]
    verdicts = [line["verdict"] for line in lines.values()]
    counts = ", ".join(f"{verdicts.count(v)} {v}" for v in dict.fromkeys(["met", *verdicts]))
    versions = ", ".join(f"{name} {version}" for name, version in host["versions"].items())
    scale = "" if report["scale"] == 1 else f", on {report['scale']:.0%} of the data"
    text = [f"Measured on {host['cores']} cores of an {host['cpu']}{scale}, with {versions}."]
    text += ["", f"Of {len(lines)} comparisons: {counts}."]
    # The chart's rows, without the notes.
    shown = [[*cells(h, line)[:-1], ""] for line in lines.values() if (h := line["headline"])]
    sections = {"In the chart": shown} if shown else {}
    for name, line in lines.items():
        section, _, rest = name.partition("/")
        sections.setdefault(section, []).append(cells(rest, line))
    header = [
        "work: against",
        "batchmill",
        "the other",
        "ratio",
        "range",
        "target",
        "verdict",
        "notes",
    ]
    for section, rows in sections.items():
        used = [i for i in range(len(header)) if any(row[i] for row in rows)]
        text += ["", f"### {section}", ""]
        for row in [header, ["---", "--:", "--:", "--:", "--:", "---", "---", "---"], *rows]:
            text.append("| " + " | ".join(row[i].replace("|", "\\|") for i in used) + " |")
    return "\n".join(text) + "\n"


def chart(lines: Sequence[Line], path: Path) -> None:
    """A bar for each headline ratio, on a white ground so that it reads in any theme."""
    import matplotlib
    from matplotlib.figure import Figure

    shown = [line for line in lines if line["headline"] and line["verdict"] in ("met", "missed")]
    if not shown:
        return
    ratios = [line["value"] for line in shown]
    figure = Figure(figsize=(8.5, 1 + 0.32 * len(shown)), layout="constrained")
    axes = figure.subplots()
    widths = [ratio - 1 for ratio in ratios]
    bars = axes.barh([line["headline"] for line in shown], widths, 0.65, left=1, color="#2a6f97")
    axes.bar_label(bars, [f"{number(ratio)}x" for ratio in ratios], padding=4)
    axes.set(xscale="log", xlim=(min(1, min(ratios) / 2), 3 * max(ratios)))
    axes.set_xlabel("batchmill's shuffled rows a second over the other reader's (log scale)")
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "batchmill"}):
        figure.savefig(path, metadata={"Date": None})
