"""Puts a handler's bundle together, and hands it to CDK as an asset."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aws_cdk import Annotations, Stack
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire_cdk.bundling import sdk
from bucketwire_cdk.bundling.installed import Dependencies, check_installed, closure, environment
from bucketwire_cdk.bundling.parts import (
    Part,
    dependency_parts,
    digest,
    files_under,
    scratch,
    source_part,
)
from bucketwire_cdk.bundling.reach import Reach
from bucketwire_cdk.bundling.sources import package_files
from bucketwire_cdk.bundling.target import Target

if TYPE_CHECKING:
    from bucketwire.handlers.base import BaseHandler

MIB = 2**20
LIMIT = 250 * MIB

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
    handler: "BaseHandler",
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
        return Bundle(code, _entry_point(handler) or "index.handler")
    try:
        entry_point = _importable_entry_point(handler)
        asked = [requirements] if isinstance(requirements, str) else list(requirements)
        folder = _build(handler, entry_point.rpartition(".")[0], asked, target, scope)
    except ConfigError as error:
        raise ConfigError(f"Handler {handler.name!r} cannot be bundled: {error}") from None
    return Bundle(lambda_.Code.from_asset(str(folder), asset_hash=folder.name), entry_point)


def _entry_point(handler: "BaseHandler") -> str | None:
    """Where the handler is bound: in the module that made it or, after a factory, in a sibling."""
    home = handler.module.partition(".")[0]
    siblings = sorted(name for name in sys.modules if name.startswith(f"{home}."))
    for module in (handler.module, *siblings):
        names = getattr(sys.modules.get(module), "__dict__", {})
        if module != handler.module and any(_is_construct(value) for value in names.values()):
            continue
        for name, value in names.items():
            if value is handler:
                return f"{module}.{name}"
    return None


def _is_construct(value: object) -> bool:
    return isinstance(value, Construct) or (isinstance(value, type) and Construct in value.__mro__)


def _importable_entry_point(handler: "BaseHandler") -> str:
    if handler.module.rpartition(".")[2] == "__main__":
        raise ConfigError(
            "it is defined in the script that CDK runs, which Lambda cannot import. "
            "Move it to a module of its own, and import it from there."
        )
    entry_point = _entry_point(handler)
    if entry_point is None:
        raise ConfigError(
            f"Lambda finds a handler by name, and no top-level name in {handler.module} holds "
            "this one. Define or assign it at the top level of a module."
        )
    if len(entry_point) > 128:
        raise ConfigError(f"{entry_point} is over Lambda's 128 characters. Shorten a name in it.")
    return entry_point


def _build(
    handler: "BaseHandler", module: str, asked: list[str], target: Target, scope: Construct
) -> Path:
    requires = [name for one in (handler, *handler.companions) for name in one.requires]
    check_installed([*requires, *asked], target)
    reach, dependencies = _trace(module, [*_ALWAYS, *requires, *asked], target)

    tops = sorted({name.partition(".")[0] for name in reach.sources})
    parts = [source_part(package_files(top, reach.sources), target) for top in tops]
    parts += dependency_parts(dependencies, target)
    for message in _doubts(reach, dependencies, parts, asked):
        Annotations.of(scope).add_warning_v2("bucketwire:bundling", f"{handler.name}: {message}")

    theirs = [f for name, f in reach.sources.items() if name.partition(".")[0] != "bucketwire"]
    whole_sdk = "botocore" in asked or any(map(sdk.computes_a_service_name, theirs))
    return _assemble(parts, whole_sdk=whole_sdk)


def _trace(module: str, wanted: list[str], target: Target) -> tuple[Reach, Dependencies]:
    """Source leads to distributions, and an editable distribution leads back to source."""
    reach = Reach(home=module.partition(".")[0])
    reach.follow("bucketwire")
    reach.follow(module)
    if module not in reach.sources:
        raise ConfigError(f"{module} has no source file that an import of that name would find.")
    while True:
        known = set(reach.requirements)
        dependencies = closure([*wanted, *sorted(known)], target)
        for one in dependencies.allowed:
            for name in environment().modules_of(one) if one.editable else ():
                reach.follow(name)
        if reach.requirements == known:
            return reach, dependencies


def _doubts(
    reach: Reach, dependencies: Dependencies, parts: list[Part], asked: list[str]
) -> Iterable[str]:
    for name in sorted(reach.missing) if not (asked and dependencies.absent) else ():
        yield f"{name} is imported but not installed, so it is not in the bundle. Install it."
    bundled = {name: version for part in parts for name, version in part.versions.items()}
    for one in dependencies.allowed:
        if (version := bundled.get(one.name, one.version)) != one.version:
            yield (
                f"{one.name} {one.version} has no wheel that loads on the python3.11 runtime "
                f"(glibc 2.26), so the bundle holds {version}. To deploy what you test, use "
                f"Python 3.12 or later, or install {one.name}=={version}."
            )


def _assemble(parts: list[Part], *, whole_sdk: bool) -> Path:
    """The folder's name is a hash of its content, so that equal bundles are built once."""
    folder = scratch() / digest(whole_sdk, sorted(part.digest for part in parts))
    if folder.is_dir():
        return folder
    words = {word for part in parts for word in part.words}

    def left_out(parent: str, entries: list[str]) -> list[str]:
        return [] if whole_sdk else sdk.unused_models(parent, entries, words)

    try:
        for part in parts:
            shutil.copytree(
                part.folder, folder, ignore=left_out, copy_function=_copy, dirs_exist_ok=True
            )
        _check_size(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _copy(source: str, destination: str) -> None:
    # Lambda runs as another user than the files' owner, so everybody must be able to read them.
    copy = Path(shutil.copyfile(source, destination))
    copy.chmod(0o755 if Path(source).stat().st_mode & 0o100 else 0o644)


def _check_size(folder: Path) -> None:
    sizes = {
        entry.name: sum(
            file.stat().st_size for file in (entry, *files_under(entry)) if file.is_file()
        )
        for entry in folder.iterdir()
    }
    if sum(sizes.values()) > LIMIT:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        raise ConfigError(
            f"it takes {sum(sizes.values()) / MIB:.0f} MiB, and Lambda allows {LIMIT // MIB} "
            f"unzipped. Largest: {', '.join(f'{n} ({sizes[n] / MIB:.0f} MiB)' for n in largest)}. "
            "Move handlers that need different libraries to different modules, and data to S3."
        )
