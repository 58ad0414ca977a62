"""The same job on each route: count the words of a text file."""

import json

from bucketwire import Reject, S3Object, on_object


@on_object(prefix="direct/", suffix=".txt", writes="counts/direct/")
def direct(obj: S3Object) -> None:
    count_words(obj, "counts/direct/")


@on_object(prefix="queue/", suffix=".txt", writes="counts/queue/")
def queue(obj: S3Object) -> None:
    count_words(obj, "counts/queue/")


@on_object(prefix="fan-out/", suffix=".txt", writes="counts/first/")
def first(obj: S3Object) -> None:
    count_words(obj, "counts/first/")


@on_object(prefix="fan-out/", suffix=".txt", writes="counts/second/")
def second(obj: S3Object) -> None:
    count_words(obj, "counts/second/")


@on_object(prefix="event-bridge/", suffix=".txt", writes="counts/bridge/")
def bridge(obj: S3Object) -> None:
    count_words(obj, "counts/bridge/")


def count_words(obj: S3Object, folder: str) -> None:
    try:
        text = obj.read().decode()
    except UnicodeDecodeError:
        raise Reject("This is not UTF-8 text.") from None
    count = {"words": len(text.split()), "event": obj.event.raw}
    obj.write(f"{folder}{obj.relative_key}.json", json.dumps(count))
