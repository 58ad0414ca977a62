"""Fetches wheels for Lambda's platform, with uv."""

import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from bucketwire.errors import ConfigError
from bucketwire_cdk.bundling.folders import scratch
from bucketwire_cdk.bundling.target import Target


def unpack(pin: str, folder: Path, target: Target, fallback: str | None = None) -> None:
    """Unpack the wheel of `pin` or, if there is none for the target, the best for `fallback`."""
    command = ["install", "--no-deps", "--link-mode=copy", f"--target={folder}"]
    result = _uv([*command, pin], target)
    if fallback and "No solution found" in result.stderr:
        failed = _uv([*command, fallback], target).returncode
    else:
        failed = result.returncode
    if failed:
        raise _refusal(pin, target, result.stderr)
    shutil.rmtree(folder / "bin", ignore_errors=True)
    (folder / ".lock").unlink(missing_ok=True)


def resolve(wanted: list[str], installed: set[str], target: Target) -> list[str]:
    """The pins that `wanted` needs on top of the pins in `installed`."""
    constraints = scratch() / "constraints.txt"
    constraints.write_text("\n".join(installed))
    command = ["compile", "-", f"--constraints={constraints}", "--no-header", "--no-annotate"]
    result = _uv(command, target, "\n".join(wanted))
    if result.returncode:
        raise _refusal(", ".join(wanted), target, result.stderr)
    return [pin for pin in result.stdout.split() if "==" in pin and pin not in installed]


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
