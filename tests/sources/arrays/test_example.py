import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_on_frames.py"


def test_the_classifier_learns_from_its_frames(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(EXAMPLE)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert float(re.findall(r"accuracy (\S+)", capsys.readouterr().out)[-1]) > 0.85
