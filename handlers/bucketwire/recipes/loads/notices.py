"""Tells a topic what became of a launch."""

import json
from collections.abc import Sequence

from bucketwire.needs import Topic
from bucketwire.recipes.loads.launches import Launch, Result

MAX_REASON = 1000
_FILES_PER_NOTICE = 40  # With keys and reasons of the greatest length, that fits SNS's 256 KB.


def results_topic(name: str) -> Topic:
    return Topic(f"{name}-results")


def announce(name: str, launch: Launch, results: Sequence[Result]) -> None:
    for state in ("loaded", "failed"):
        notify(name, launch, state, [result for result in results if result.state == state])


def notify(
    name: str, launch: Launch, state: str, results: Sequence[Result] | None = None, reason: str = ""
) -> None:
    """About `results` or, for one `reason`, about all the launch's files."""
    if results is None:
        results = [Result(key=file.key, state=launch.state, reason=reason) for file in launch.files]
    topic = results_topic(name)
    for start in range(0, len(results), _FILES_PER_NOTICE):
        files = [
            {"key": result.key, "moved_to": result.moved_to, "reason": result.reason}
            for result in results[start : start + _FILES_PER_NOTICE]
        ]
        notice = {"handler": name, "launch": launch.id, "run": launch.run, "state": state}
        text = json.dumps(notice | {"files": files}, ensure_ascii=False)
        topic.client.publish(
            TopicArn=topic.address,
            Subject=f"{len(files)} {'file' if len(files) == 1 else 'files'} {state}",
            Message=text.encode(errors="backslashreplace").decode(),
            MessageAttributes={"state": {"DataType": "String", "StringValue": state}},
        )
