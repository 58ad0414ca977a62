"""Keep a thumbnail of each sprite."""

from bucketwire.recipes import thumbnails

thumbnail = thumbnails(
    name="thumbnail",
    prefix="sprites/originals/",
    suffix=".png",
    to="sprites/thumbs/",
    size=64,
)
