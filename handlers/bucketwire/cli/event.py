"""`bucketwire event` and `bucketwire parse`: writing and reading events."""

from dataclasses import fields
from hashlib import md5
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from bucketwire.cli.terminal import read_input, show_json
from bucketwire.errors import EventError
from bucketwire.events import samples
from bucketwire.events.model import Kind
from bucketwire.events.parse import parse_event

commands = typer.Typer()

Envelope = Literal[
    "direct", "queue", "fan-out", "event-bridge", "retry-queue", "sns", "batch-operations"
]


@commands.command()
def event(
    key: Annotated[str, Argument(metavar="KEY")] = "example.txt",
    via: Annotated[Envelope, Option(help="The route or envelope.")] = "queue",
    bucket: Annotated[str, Option(help="The bucket's name.")] = samples.BUCKET,
    kind: Annotated[Kind, Option(help="What happened to the object.")] = Kind.CREATED,
    file: Annotated[
        str | None, Option(metavar="BODY", help="Gives the object's size and ETag.")
    ] = None,
) -> None:
    """Print a sample event for one key."""
    body = read_input(file) if file else b""
    content = {"size": len(body), "etag": md5(body, usedforsecurity=False).hexdigest()}
    sample = samples.object_event(
        key, bucket=bucket, kind=kind, **({} if kind is Kind.REMOVED else content)
    )
    show_json(samples.envelope(sample, via=via.replace("-", "_")), indent=2)


@commands.command()
def parse(
    file: Annotated[str, Argument(metavar="FILE", help="A path, or - for standard input.")],
) -> None:
    """Print the object events in any envelope as JSON Lines."""
    try:
        events = parse_event(read_input(file))
    except EventError as error:
        raise EventError(f"{file}: {error}") from None
    for found in events:
        values = {f.name: getattr(found, f.name) for f in fields(found) if f.name != "raw"}
        show_json(values | {"time": found.time and found.time.isoformat()})
