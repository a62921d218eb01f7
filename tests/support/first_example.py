"""Runs the README's first example against whichever batchmill is installed."""

import re
from pathlib import Path

if __name__ == "__main__":
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    exec(re.findall(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)[0])
