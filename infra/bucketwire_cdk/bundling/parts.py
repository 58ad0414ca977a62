"""Byte-compiled folders, each named by its content, from which bundles are put together."""

import atexit
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from bucketwire.errors import ConfigError
from bucketwire_cdk.bundling import sdk
from bucketwire_cdk.bundling.installed import Dependencies, Installed
from bucketwire_cdk.bundling.target import Target

_FORMAT = 1
# These name the installer or a path of this machine, and would unsettle the hash.
_INSTALLER_FILES = ("INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "uv_*.json")


@dataclass(frozen=True)
class Part:
    """`words` are its strings that could name an AWS service."""

    folder: Path
    digest: str
    versions: dict[str, str]
    words: list[str]


@cache
def scratch() -> Path:
    """A folder that lasts as long as this synth."""
    folder = tempfile.mkdtemp(prefix="bucketwire-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, *values]).encode()).hexdigest()


def source_part(files: Mapping[str, Path | bytes], target: Target) -> Part:
    """The user's own code, which is never left in the shared cache."""
    key = digest(target.python, _digests(files))
    return _part(scratch() / key, target, lambda folder: _write(files, folder))


def dependency_parts(dependencies: Dependencies, target: Target) -> list[Part]:
    """Editable distributions are not among them: those are source."""
    installed = {one: allowed for one, allowed in dependencies.allowed.items() if not one.editable}
    parts = [_installed_part(one, allowed, target) for one, allowed in installed.items()]
    if dependencies.absent:
        parts += [_wheel_part(pin, target) for pin in _resolve(dependencies, target)]
    return parts


def _installed_part(one: Installed, allowed: SpecifierSet, target: Target) -> Part:
    if one.portable:
        # Copying needs no network, and serves private indexes and local projects alike.
        key = digest(target.python, sorted(one.record.items()))
        return _part(_cached(one.name, key), target, lambda folder: _write(one.files(), folder))
    if one.url:
        raise ConfigError(
            f"{one.name} has compiled code and was installed from a path or URL, so there is no "
            f"wheel of it to fetch for {target}. Install it from an index that has one."
        )
    older = allowed & f"<{one.version.partition('+')[0]}"
    fallback = f"{one.name}{older}" if target.old_linux else None
    return _wheel_part(f"{one.name}=={one.version}", target, fallback)


def _wheel_part(pin: str, target: Target, fallback: str | None = None) -> Part:
    def install(folder: Path) -> None:
        command = ["install", "--no-deps", "--link-mode=copy", f"--target={folder}"]
        result = _uv([*command, pin], target)
        no_wheel = "No solution found" in result.stderr
        if result.returncode and not (
            no_wheel and fallback and not _uv([*command, fallback], target).returncode
        ):
            raise _refusal(pin, target, result.stderr)
        shutil.rmtree(folder / "bin", ignore_errors=True)
        (folder / ".lock").unlink(missing_ok=True)

    return _part(
        _cached(pin.partition("==")[0], digest(str(target), pin, fallback)), target, install
    )


def _resolve(dependencies: Dependencies, target: Target) -> list[str]:
    """Pins for what is not installed here, such as a dependency that only Linux has."""
    wanted = sorted(dependencies.absent)
    have = {f"{one.name}=={one.version}" for one in dependencies.allowed}
    constraints = scratch() / "constraints.txt"
    constraints.write_text("\n".join(have))
    command = ["compile", "-", f"--constraints={constraints}", "--no-header", "--no-annotate"]
    result = _uv(command, target, "\n".join(wanted))
    if result.returncode:
        raise _refusal(", ".join(wanted), target, result.stderr)
    return [pin for pin in result.stdout.split() if "==" in pin and pin not in have]


def _uv(arguments: list[str], target: Target, text: str = "") -> subprocess.CompletedProcess[str]:
    options = [f"--python-version={target.python}", f"--python-platform={target.platform}"]
    options += [f"--python={sys.executable}", "--only-binary=:all:", "--color=never"]
    command = [find_uv_bin(), "pip", *arguments, *options]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")


def _refusal(wanted: str, target: Target, output: str) -> ConfigError:
    return ConfigError(
        f"No wheel of {wanted} could be fetched for {target}. Install a version that has one, or "
        f"choose the other architecture=. For a private index, set UV_INDEX.\n{output.strip()}"
    )


def _cached(name: str, key: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "bucketwire", f"{name}-{key[:24]}")


def _part(place: Path, target: Target, fill: Callable[[Path], None]) -> Part:
    if not place.is_dir():
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as work:
            _build(Path(work, "part"), target, fill)
            try:
                Path(work, "part").rename(place)
            except OSError:
                if not place.is_dir():  # Otherwise another synth was quicker.
                    raise
    return Part(place / "files", **json.loads((place / "part.json").read_text()))


def _build(place: Path, target: Target, fill: Callable[[Path], None]) -> None:
    folder = place / "files"
    folder.mkdir(parents=True)
    fill(folder)
    for name in _INSTALLER_FILES:
        for file in folder.glob(f"*.dist-info/{name}"):
            file.unlink()
    files = {file.relative_to(folder).as_posix(): file for file in files_under(folder)}
    facts = {
        # Taken before compiling, because equal source does not always marshal to equal bytes.
        "digest": digest(target.python, _digests(files)),
        "versions": {
            canonicalize_name(one.name): one.version
            for one in metadata.distributions(path=[str(folder)])
        },
        "words": sorted(sdk.words_in(files)),
    }
    (place / "part.json").write_text(json.dumps(facts))
    target.compile(folder)


def files_under(folder: Path) -> Iterable[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _digests(files: Mapping[str, Path | bytes]) -> list[tuple[str, str]]:
    contents = (
        (name, file if isinstance(file, bytes) else file.read_bytes())
        for name, file in files.items()
    )
    return sorted((name, hashlib.sha256(content).hexdigest()) for name, content in contents)


def _write(files: Mapping[str, Path | bytes], folder: Path) -> None:
    for name, file in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(file, bytes):
            copy.write_bytes(file)
        else:
            shutil.copy(file, copy)
