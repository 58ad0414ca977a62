"""Follows the getting-started page word for word, from an empty folder.

It installs everything afresh, so `.ci/run` runs it apart from the other tests.
"""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.docs.blocks import ROOT, blocks_of


def script_of(page):
    for block in blocks_of(page):
        if block.path:
            yield f"mkdir -p {Path(block.path).parent}\n"
            yield f"cat > {block.path} <<'END'\n{block.code}END\n"
        elif block.language == "sh":
            yield block.code


def test_getting_started(tmp_path):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "bucketwire"], check=True)
    project = tmp_path / "project"
    project.mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    script = "".join(script_of(ROOT / "docs/getting-started.md")).replace("4566", port)
    path = f"{Path(sys.base_prefix, 'bin')}{os.pathsep}{os.environ['PATH']}"

    log = tmp_path / "log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-x", "-c", script],
            cwd=project,
            env={**os.environ, "PATH": path, "CDK_NOTICES": "false"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(900)
        assert shell.returncode == 0, log.read_text()[-6000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # The emulator too.
    assert "texts/a b.txt  processed, duplicate ×2" in log.read_text()
    assert (project / "out/counts/a b.txt").read_text() == "3"
