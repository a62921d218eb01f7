"""MkDocs hooks. The pages are written to be read in a clone, and these make a site of them."""

import re
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
MODULES = ["", ".images", ".torch", ".lightning", ".transformers", ".ray"]
_OUTSIDE = re.compile(r"\]\(\.\./([^)]+)\)")  # A link to another part of the repository.


class _Examples(Extension, Preprocessor):
    """Fences the docstrings' examples, which Markdown would take for quotations."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(self, "examples", 40)

    def run(self, lines: list[str]) -> list[str]:
        return re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", "\n".join(lines)).split("\n")


def on_config(config: MkDocsConfig) -> None:
    config.markdown_extensions.append(_Examples())


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Adds the README, the docstrings, and as text the files that the pages link to."""
    readme = re.sub(r"\]\((?!http|#)", "](../", (ROOT / "README.md").read_text())
    pages = {
        "index.md": readme.replace("](../docs/", "]("),
        "reference.md": "# Docstrings\n\n" + "".join(f"::: batchmill{m}\n\n" for m in MODULES),
    }
    texts = [pages["index.md"], *(page.content_string for page in files.documentation_pages())]
    for path in {ROOT / name for text in texts for name in _OUTSIDE.findall(text)}:
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        pages[f"files/{path.relative_to(ROOT)}.txt"] = "\n".join(
            f"==> {one.relative_to(ROOT)} <==\n{one.read_text()}"
            for one in inside
            if one.is_file() and one.suffix in ("", ".py", ".pyx", ".cpp", ".h", ".toml", ".md")
        )
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: object) -> str:
    return _OUTSIDE.sub(lambda link: f"](files/{link[1].rstrip('/')}.txt)", markdown)
