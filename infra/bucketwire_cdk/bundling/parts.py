"""Byte-compiled folders, one for each package or distribution, that bundles are made of."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bucketwire.errors import ConfigError
from bucketwire_cdk.bundling import wheels
from bucketwire_cdk.bundling.folders import cached, digest, files_under, make_once, scratch
from bucketwire_cdk.bundling.installed import Dependencies, Installed
from bucketwire_cdk.bundling.target import Target

Files = Mapping[str, Path | bytes]

# These name the installer or a path of this machine, and would unsettle the hash.
_INSTALLER_FILES = ("INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "uv_*.json")


@dataclass(frozen=True)
class Part:
    folder: Path
    digest: str
    sizes: dict[str, int]
    versions: dict[str, str]


def source_part(top: str, files: Files, target: Target) -> Part:
    key = _digest(files, target)
    # The user's own code is never left in the shared cache.
    place = cached(top, key) if top == "bucketwire" else scratch() / key
    return _part(place, target, lambda folder: _write(files, folder))


def dependency_parts(dependencies: Dependencies, target: Target) -> list[Part]:
    """Editable distributions are not among them: those are source."""
    installed = {one: allowed for one, allowed in dependencies.allowed.items() if not one.editable}
    parts = [_installed_part(one, allowed, target) for one, allowed in installed.items()]
    if dependencies.absent:
        pins = {f"{one.name}=={one.version}" for one in dependencies.allowed}
        missing = wheels.resolve(sorted(dependencies.absent), pins, target)
        parts += [_wheel_part(pin, target) for pin in missing]
    return parts


def _installed_part(one: Installed, allowed: SpecifierSet, target: Target) -> Part:
    if one.portable:
        # Copying needs no network, and serves private indexes and local projects alike.
        place = cached(one.name, digest(target.python, sorted(one.record.items())))
        return _part(place, target, lambda folder: _write(one.files(), folder))
    if one.url:
        raise ConfigError(
            f"{one.name} has compiled code and was installed from a path or URL, so there is no "
            f"wheel of it to fetch for {target}. Install it from an index that has one."
        )
    older = allowed & f"<{one.version.partition('+')[0]}"
    fallback = f"{one.name}{older}" if target.old_linux else None
    return _wheel_part(f"{one.name}=={one.version}", target, fallback)


def _wheel_part(pin: str, target: Target, fallback: str | None = None) -> Part:
    place = cached(pin.partition("==")[0], digest(str(target), pin, fallback))
    return _part(place, target, lambda folder: wheels.unpack(pin, folder, target, fallback))


def _part(place: Path, target: Target, fill: Callable[[Path], None]) -> Part:
    make_once(place, lambda draft: _build(draft, target, fill))
    return Part(place / "files", **json.loads((place / "part.json").read_text()))


def _build(place: Path, target: Target, fill: Callable[[Path], None]) -> None:
    folder = place / "files"
    folder.mkdir()
    fill(folder)
    for name in _INSTALLER_FILES:
        for file in folder.glob(f"*.dist-info/{name}"):
            file.unlink()
    files = files_under(folder)
    distributions = metadata.distributions(path=[str(folder)])
    facts = {
        # Taken before compiling, because equal source does not always marshal to equal bytes.
        "digest": _digest(files, target),
        "versions": {canonicalize_name(one.name): one.version for one in distributions},
    }
    target.compile(folder)
    sizes = {}
    for name, file in files_under(folder).items():
        status = file.stat()
        sizes[name] = status.st_size
        file.chmod(0o755 if status.st_mode & 0o100 else 0o644)  # Lambda is not the files' owner.
    (place / "part.json").write_text(json.dumps({**facts, "sizes": sizes}))


def _digest(files: Files, target: Target) -> str:
    def of(file: Path | bytes) -> str:
        return hashlib.sha256(file if isinstance(file, bytes) else file.read_bytes()).hexdigest()

    return digest(target.python, sorted((name, of(file)) for name, file in files.items()))


def _write(files: Files, folder: Path) -> None:
    for name, file in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(file, bytes):
            copy.write_bytes(file)
        else:
            shutil.copy(file, copy)
