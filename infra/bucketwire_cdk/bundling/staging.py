"""Hands a set of parts to CDK as one asset."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import jsii
from aws_cdk import BundlingOptions, BundlingOutput, DockerImage, ILocalBundling
from aws_cdk import aws_lambda as lambda_

from bucketwire.errors import ConfigError
from bucketwire_cdk.bundling.folders import digest, scratch
from bucketwire_cdk.bundling.parts import Part

MIB = 2**20
LIMIT = 250 * MIB


def as_code(parts: list[Part]) -> lambda_.Code:
    files = {name: (part.folder, size) for part in parts for name, size in part.sizes.items()}
    _check_size(files)
    return lambda_.Code.from_asset(
        str(scratch()),
        asset_hash=digest(sorted(part.digest for part in parts)),
        bundling=BundlingOptions(
            local=_Copier(files),
            image=DockerImage.from_registry("unused"),
            output_type=BundlingOutput.NOT_ARCHIVED,
        ),
    )


@jsii.implements(ILocalBundling)
class _Copier:
    """CDK calls this only for a hash that is not in cdk.out yet."""

    def __init__(self, files: dict[str, tuple[Path, int]]) -> None:
        self._files = files

    def try_bundle(self, output_dir: str, *_: Any, **__: Any) -> bool:
        for parent in {Path(output_dir, name).parent for name in self._files}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, (folder, _size) in self._files.items():
            shutil.copy(folder / name, Path(output_dir, name))
        return True


def _check_size(files: dict[str, tuple[Path, int]]) -> None:
    sizes = Counter[str]()
    for name, (_, size) in files.items():
        sizes[name.partition("/")[0]] += size
    if sizes.total() > LIMIT:
        largest = ", ".join(f"{name} ({size / MIB:.0f} MiB)" for name, size in sizes.most_common(3))
        raise ConfigError(
            f"it takes {sizes.total() / MIB:.0f} MiB, and Lambda allows {LIMIT // MIB} unzipped. "
            f"Largest: {largest}. Move handlers that need different libraries to different "
            "modules, and data to S3."
        )
