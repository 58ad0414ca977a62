"""The Python and the processor that a bundle is built for."""

import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from aws_cdk import aws_lambda as lambda_
from constructs import Construct
from uv import find_uv_bin

from bucketwire.errors import ConfigError

ARCHITECTURE_CONTEXT = "bucketwire:architecture"


def default_runtime() -> lambda_.Runtime:
    """The Python that runs synth, which is the one the handlers were tested on."""
    name = f"PYTHON_3_{sys.version_info.minor}"
    runtime: lambda_.Runtime | None = getattr(lambda_.Runtime, name, None)
    if runtime is None:
        raise ConfigError(
            f"Synth runs on Python 3.{sys.version_info.minor}, for which this CDK knows no Lambda "
            "runtime. Upgrade aws-cdk-lib, or pass runtime=."
        )
    return runtime


def default_architecture(scope: Construct) -> lambda_.Architecture:
    name = scope.node.try_get_context(ARCHITECTURE_CONTEXT) or "arm64"
    if name not in ("arm64", "x86_64"):
        raise ConfigError(f"Context {ARCHITECTURE_CONTEXT} is {name!r}. Use arm64 or x86_64.")
    chosen: lambda_.Architecture = (
        lambda_.Architecture.ARM_64 if name == "arm64" else lambda_.Architecture.X86_64
    )
    return chosen


@dataclass(frozen=True)
class Target:
    minor: int
    machine: str

    @classmethod
    def of(cls, runtime: lambda_.Runtime, architecture: lambda_.Architecture) -> "Target":
        version = re.fullmatch(r"python3\.(\d+)", runtime.name)
        if not version or int(version[1]) < 11:
            raise ConfigError(f"Handlers need Python 3.11 or later, not runtime {runtime.name}.")
        return cls(int(version[1]), "aarch64" if architecture.name == "arm64" else "x86_64")

    @property
    def python(self) -> str:
        return f"3.{self.minor}"

    @property
    def old_linux(self) -> bool:
        """Amazon Linux 2, whose glibc 2.26 cannot load manylinux_2_28 wheels."""
        return self.minor < 12

    @property
    def platform(self) -> str:
        return f"{self.machine}-manylinux_{'2_17' if self.old_linux else '2_34'}"

    @property
    def markers(self) -> dict[str, str]:
        """What a requirement's environment markers see inside Lambda."""
        return {
            "implementation_name": "cpython",
            "os_name": "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_system": "Linux",
            "python_full_version": f"{self.python}.99",
            "python_version": self.python,
            "sys_platform": "linux",
        }

    def __str__(self) -> str:
        return f"python{self.python}-{self.platform}"

    def compile(self, folder: Path) -> None:
        """Byte-compile with unchecked hashes: zipping resets the times that Python would check.

        A file that does not compile (wheels ship templates named .py) just stays source.
        """
        options = ["-qq", "--invalidation-mode=unchecked-hash", f"-s{folder}", "-p/var/task"]
        python = _interpreter(self.minor)
        subprocess.run([python, "-IS", "-W", "ignore", "-m", "compileall", *options, folder])


@cache
def _interpreter(minor: int) -> str:
    if minor == sys.version_info.minor:
        return sys.executable
    command = [find_uv_bin(), "python", "find", "--no-project", f"cpython@3.{minor}"]
    found = subprocess.run(command, capture_output=True, text=True)
    if found.returncode:
        raise ConfigError(
            f"The runtime is python3.{minor}, but synth runs on Python 3.{sys.version_info.minor} "
            f"and finds no 3.{minor} to byte-compile with. Run `uv python install 3.{minor}`, "
            "or leave runtime= out."
        )
    return found.stdout.strip()
