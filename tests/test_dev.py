import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]


def test_the_demo_makes_each_thumbnail_once(tmp_path):
    ((program, *arguments),) = runpy.run_path(ROOT / "dev.py")["JOBS"]["demo"]
    command = [shutil.which(program, path=Path(sys.executable).parent), *arguments]
    printed = subprocess.check_output([*command, "--out", tmp_path], cwd=ROOT, text=True)
    assert "Mr. Mime + é=1.png  processed, duplicate" in printed
    assert "4 processed" in printed
    with Image.open(tmp_path / "sprites/thumbs/Mr. Mime + é=1.png") as thumbnail:
        assert max(thumbnail.size) == 64
