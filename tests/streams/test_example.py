import runpy
from pathlib import Path

from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples" / "decode_images.py"


def test_the_image_example_decodes_each_image_once_in_three_epochs(monkeypatch, capsys):
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(1) or open_image(file))
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert capsys.readouterr().out.count(": 1024 images") == 3
    assert len(opened) == 1024
