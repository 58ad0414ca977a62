"""bucketwire as a user has it: installed in their environment, far from this checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from examples.deployment import ROOT
from tests.deploy.emulator import ARCHITECTURE

pytestmark = pytest.mark.xdist_group("installed")

HANDLERS = """
from bucketwire import on_object
from markupsafe import escape

@on_object(prefix="notes/", writes="html/")
def publish(obj):
    obj.write(f"html/{obj.relative_key}", str(escape(obj.read().decode())))
"""
STACK = f"""
from aws_cdk import App, Stack, aws_s3
from bucketwire_cdk import BucketWire
from blog.handlers import publish

app = App(outdir="cdk.out", context={{"bucketwire:architecture": "{ARCHITECTURE}"}})
stack = Stack(app, "Blog")
BucketWire(stack, "Wire", bucket=aws_s3.Bucket(stack, "Bucket")).queue(publish)
app.synth()
"""
LOAD = """
import importlib, sys
sys.path.insert(0, sys.argv[1])
module, _, name = sys.argv[2].rpartition(".")
import boto3
print(getattr(importlib.import_module(module), name).name, boto3.__file__)
"""


def run(*command, cwd):
    env = {**os.environ, "PYTHONPATH": "", "CDK_VALIDATION": "false"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def as_wheel(source):
    run(find_uv_bin(), "build", "--wheel", cwd=source)
    return next(source.glob("dist/*.whl")).as_uri()


def as_git_url(source):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Release"]):
        run(*git, *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    for folder in ("handlers", "infra"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Shared, so that CDK is installed and byte-compiled once."""
    folder = tmp_path_factory.mktemp("environment")
    run(find_uv_bin(), "venv", "-p", sys.executable, folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def hashes():
    return set()


@pytest.mark.parametrize("release", [as_wheel, as_git_url])
def test_a_users_own_handler_runs_locally_and_synthesises(
    tmp_path, checkout, environment, hashes, release
):
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(checkout, source)
    files = {"blog/handlers.py": HANDLERS, "blog/stack.py": STACK, "bucket/notes/a.txt": "a < b"}
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    uv, scripts = find_uv_bin(), environment / "bin"
    run(uv, "pip", "uninstall", "-p", environment, "bucketwire", cwd=home)
    wanted = [f"bucketwire[cdk] @ {release(source)}", "markupsafe"]
    run(uv, "pip", "install", "-p", environment, "-c", ROOT / "requirements.txt", *wanted, cwd=home)
    shutil.rmtree(source)

    run(scripts / "bucketwire", "run", "blog.handlers:publish", "bucket", "--out", "out", cwd=home)
    assert (home / "out/html/a.txt").read_text() == "a &lt; b"

    run(scripts / "python", "-m", "blog.stack", cwd=home)
    resources = json.loads((home / "cdk.out/Blog.template.json").read_text())["Resources"].values()
    functions = [one["Properties"] for one in resources if one["Type"] == "AWS::Lambda::Function"]
    (function,) = [one for one in functions if "S3Key" in one["Code"]]
    bundle = home / "cdk.out" / f"asset.{function['Code']['S3Key'].removesuffix('.zip')}"
    loaded = run(sys.executable, "-ISc", LOAD, bundle, function["Handler"], cwd=tmp_path)
    assert loaded.strip() == f"publish {bundle / 'boto3/__init__.py'}"
    hashes.add(bundle.name)
    assert len(hashes) == 1, "The hash depends on the project's place or on how it was installed."
