"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import recipe_files
from support.numbered import run_script

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def code_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )


@pytest.mark.filterwarnings("ignore:The 'future.infer_string'")  # Of anndata's making.
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if code_of(page)])
def test_the_code_of_a_page_runs(name, tmp_path):
    if name == "recipes.md":
        recipe_files.write_all(tmp_path)
    script = tmp_path / "page.py"
    script.write_text(code_of(PAGES[name]))
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", PAGES)
def test_the_links_of_a_page_lead_somewhere(name):
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[name].read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "module_name",
    [f"batchmill{m}" for m in ("", ".images", ".torch", ".ray", ".lightning", ".transformers")],
)
def test_the_reference_has_every_public_name(module_name):
    reference = PAGES["api.md"].read_text()
    module = importlib.import_module(module_name)
    for name in module.__all__:
        exported = getattr(module, name)
        members = vars(exported) if isinstance(exported, type) else []
        if module_name.endswith(("images", "lightning", "transformers")):  # Arguments and hooks.
            members = []
        for public in [name, *(member for member in members if not member.startswith("_"))]:
            assert re.search(rf"`[^`\n]*\b{public}\b", reference), f"{name}: {public}"


def test_the_demo_learns():
    script = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    printed = run_script(script, ROOT / "examples" / "clicks.py", "--rows=20000", "--epochs=3")
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+), [\d,]+ rows/s", printed)]
    assert len(losses) == 3
    assert losses[0] > losses[1] > losses[2]


def test_importing_batchmill_imports_nothing_heavy():
    script = "import sys, batchmill; print(*sys.modules)"
    heavy = {"torch", "h5py", "pandas", "tqdm", "tensorflow", "google", "msgpack"}
    assert not heavy & set(run_script(script).split())
