"""The pages are written to be read in a clone. This adapts them for the site, in build/docs."""

import re
import shutil
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor

ROOT = Path(__file__).parents[1]
MODULES = [
    "",
    ".sources.bare.BareSource",
    ".images",
    ".torch",
    ".lightning",
    ".transformers",
    ".ray",
]
_OUTSIDE = re.compile(r"\]\(\.\./([^)]+)\)")  # A link to another part of the repository.


class Examples(Extension, Preprocessor):
    """Fences the docstrings' examples, which Markdown would take for quotations."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(self, "examples", 40)

    def run(self, lines: list[str]) -> list[str]:
        return re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", "\n".join(lines)).split("\n")


def stage(folder: Path) -> None:
    """Adds the README, the docstrings, and as text the files that the pages link to."""
    readme = re.sub(r"\]\((?!http|#)", "](../", (ROOT / "README.md").read_text())
    pages = {page.name: page.read_text() for page in (ROOT / "docs").glob("*.md")} | {
        "index.md": readme.replace("](../docs/", "]("),
        "reference.md": "# Docstrings\n\n" + "".join(f"::: batchmill{m}\n\n" for m in MODULES),
    }
    texts = list(pages.values())
    for path in {ROOT / name for text in texts for name in _OUTSIDE.findall(text)}:
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        pages[f"files/{path.relative_to(ROOT)}.txt"] = "\n".join(
            f"==> {one.relative_to(ROOT)} <==\n{one.read_text()}"
            for one in inside
            if one.is_file() and one.suffix in ("", ".py", ".pyx", ".cpp", ".h", ".toml", ".md")
        )
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "docs", folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(_OUTSIDE.sub(r"](files/\1.txt)", text))


if __name__ == "__main__":
    stage(ROOT / "build" / "docs")
