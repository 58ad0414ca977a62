"""From a handler to the code of its function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aws_cdk import Annotations, Stack
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire_cdk.bundling.entry_point import find_entry_point, importable_entry_point
from bucketwire_cdk.bundling.installed import Dependencies, check_installed
from bucketwire_cdk.bundling.parts import Part, dependency_parts, source_part
from bucketwire_cdk.bundling.reach import Reach, trace
from bucketwire_cdk.bundling.sources import package_files
from bucketwire_cdk.bundling.staging import as_code
from bucketwire_cdk.bundling.target import Target

# Any handler may call `obj.records()`, so the readers' small libraries always go along.
_ALWAYS = (
    "aws-lambda-powertools",
    "backports.zstd; python_version < '3.14'",
    "boto3",
    "isal",
    "msgspec",
)


@dataclass(frozen=True)
class Bundle:
    code: lambda_.Code
    entry_point: str


def bundle(
    handler: BaseHandler,
    *,
    scope: Construct,
    runtime: lambda_.Runtime,
    architecture: lambda_.Architecture,
    requirements: Iterable[str] = (),
) -> Bundle:
    """The code for one function. `requirements` add what no import statement shows."""
    target = Target.of(runtime, architecture)
    if not Stack.of(scope).bundling_required:
        code = lambda_.Code.from_inline("raise RuntimeError('Synthesised without bundling.')")
        return Bundle(code, find_entry_point(handler) or "index.handler")
    try:
        return _bundle(handler, list(requirements), target, scope)
    except ConfigError as error:
        raise ConfigError(f"Handler {handler.name!r} cannot be bundled: {error}") from None


def _bundle(handler: BaseHandler, asked: list[str], target: Target, scope: Construct) -> Bundle:
    entry_point = importable_entry_point(handler)
    wanted = [*asked, *(name for one in (handler, *handler.companions) for name in one.requires)]
    check_installed(wanted, target)
    reach, dependencies = trace(entry_point.rpartition(".")[0], [*_ALWAYS, *wanted], target)

    tops = sorted({module.partition(".")[0] for module in reach.sources})
    parts = [source_part(top, package_files(top, reach.sources), target) for top in tops]
    parts += dependency_parts(dependencies, target)
    for message in _doubts(reach, dependencies, parts):
        Annotations.of(scope).add_warning_v2("bucketwire:bundling", f"{handler.name}: {message}")
    return Bundle(as_code(parts), entry_point)


def _doubts(reach: Reach, dependencies: Dependencies, parts: list[Part]) -> Iterator[str]:
    for name in sorted(reach.missing):
        if not any(any(part.folder.glob(f"{name}*")) for part in parts):
            yield f"{name} is imported but not installed, so it is not in the bundle. Install it."
    bundled = {name: version for part in parts for name, version in part.versions.items()}
    for one in dependencies.allowed:
        if not one.editable and (version := bundled.get(one.name, one.version)) != one.version:
            yield (
                f"{one.name} {one.version} has no wheel that loads on the python3.11 runtime "
                f"(glibc 2.26), so the bundle holds {version}. To deploy what you test, use "
                f"Python 3.12 or later, or install {one.name}=={version}."
            )
