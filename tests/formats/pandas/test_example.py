import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_on_frames.py"


def test_the_classifier_learns_from_its_frames():
    done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=True)
    assert float(re.findall(r"accuracy (\S+)", done.stdout)[-1]) > 0.85
