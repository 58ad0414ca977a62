"""Runs the blocks of one page, in order, in the current folder."""

import os
import runpy
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

from bucketwire.testing import LocalBucket
from tests.docs.blocks import blocks_of


def run(block, namespace):
    nowhere = {**os.environ, "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
    if block.path:
        Path(block.path).parent.mkdir(parents=True, exist_ok=True)
        Path(block.path).write_text(block.code)
        invalidate_caches()
        if block.path.startswith("test_"):
            subprocess.run(
                [sys.executable, "-m", "pytest", "-q", block.path], env=nowhere, check=True
            )
        else:
            runpy.run_module(block.path.removesuffix(".py").replace("/", "."))
    elif block.language == "python":
        exec(block.code, namespace)
    elif block.language == "sh":
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", block.code], env=nowhere, check=True)


sys.path.insert(0, str(Path.cwd()))
namespace = {"__name__": "page"}
with LocalBucket():
    for block in blocks_of(Path(sys.argv[1])):
        if not block.marker:
            run(block, namespace)
