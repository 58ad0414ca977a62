"""The app that cdk.json runs: one stack for each `examples/<name>/stack.py`.

    npx cdk deploy -c examples=thumbnails

| Context                 | Meaning                                          |
|-------------------------|--------------------------------------------------|
| examples                | Folder names, separated by commas. Default: all. |
| prefix                  | Start of each stack's name. Default: bucketwire. |
| bucketwire:architecture | arm64 (default) or x86_64.                       |
| emulator                | true leaves out what ministack cannot deploy.    |
"""

import importlib
import sys

from aws_cdk import App, RemovalPolicies, Stack
from aws_cdk.aws_events import CfnArchive

from examples.deployment import EXAMPLES, stack_name


def add_examples(app: App) -> None:
    chosen = app.node.try_get_context("examples")
    for name in [name.strip() for name in chosen.split(",")] if chosen else EXAMPLES:
        if name not in EXAMPLES:
            sys.exit(f"There is no example {name!r}. Choose from: {', '.join(EXAMPLES)}.")
        prefix = app.node.try_get_context("prefix") or "bucketwire"
        stack = _stack_class(name)(app, stack_name(name, prefix))
        # Examples are for trying out, so `cdk destroy` takes their tables, queues and logs too.
        RemovalPolicies.of(stack).destroy()
    if app.node.try_get_context("emulator") == "true":
        _remove_archives(app)


def _stack_class(name: str) -> type[Stack]:
    module = importlib.import_module(f"examples.{name}.stack")
    classes = [one for one in Stack.__subclasses__() if one.__module__ == module.__name__]
    if len(classes) != 1:
        sys.exit(f"examples/{name}/stack.py must define one Stack subclass, not {len(classes)}.")
    return classes[0]


def _remove_archives(app: App) -> None:
    for construct in app.node.find_all():
        if isinstance(construct, CfnArchive) and construct.node.scope:
            construct.node.scope.node.try_remove_child(construct.node.id)


if __name__ == "__main__":
    app = App()
    add_examples(app)
    app.synth()
