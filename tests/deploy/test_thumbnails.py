import io
from pathlib import Path

import pytest
from PIL import Image

pytestmark = pytest.mark.deploy("thumbnails")

NAME = "Mr. Mime + é=1.png"
SAMPLES = Path(__file__).parents[2] / "examples/thumbnails/bucket/sprites/originals"


def test_thumbnail_comes_and_goes_with_its_original(example):
    original, thumbnail = f"sprites/originals/{NAME}", f"sprites/thumbs/{NAME}"
    example.put(original, (SAMPLES / NAME).read_bytes())
    image = Image.open(io.BytesIO(example.wait_until(lambda: example.get(thumbnail), thumbnail)))
    assert (image.format, image.mode, image.size) == ("PNG", "RGBA", (64, 64))

    example.client("s3").delete_object(Bucket=example.bucket, Key=original)
    example.wait_until(lambda: not example.keys("sprites/thumbs/"), "the thumbnail to go")
