"""The bundle as a whole: its hash, byte code, size and runtime."""

import importlib
import os
import shutil
import sys

import pytest

from bucketwire.errors import ConfigError

pytestmark = pytest.mark.usefixtures("lean")

UNCHECKED_HASH = (1).to_bytes(4, "little")


def runtime(name):
    from aws_cdk import aws_lambda

    return aws_lambda.Runtime(name, aws_lambda.RuntimeFamily.PYTHON)


def test_the_hash_follows_the_code_and_not_its_place_time_or_stack(project, monkeypatch):
    project.write({"shop/handlers.py": "<handler>", "shop/stack.py": "import aws_cdk"})
    first = project.bundle().folder.name

    project.forget()
    project.root = shutil.move(project.root, project.root.with_name("moved"))
    monkeypatch.syspath_prepend(project.root)
    os.utime(project.root / "shop/handlers.py", (0, 0))
    project.write({"shop/stack.py": "import aws_cdk as cdk"})
    assert project.bundle().folder.name == first

    project.write({"shop/prices.csv": "1"})
    assert project.bundle().folder.name != first


def test_byte_code_is_used_whatever_the_file_times_and_all_can_read_it(project):
    project.write({"shop/handlers.py": "WORD = 'compiled'\n<handler>"})
    (project.root / "shop/handlers.py").chmod(0o600)

    built = project.bundle()

    compiled = list(built.folder.rglob("*.pyc"))
    assert len(compiled) == len(list(built.folder.rglob("*.py")))
    assert {file.read_bytes()[4:8] for file in compiled} == {UNCHECKED_HASH}
    assert (built.folder / "shop/handlers.py").stat().st_mode & 0o444 == 0o444
    (built.folder / "shop/handlers.py").write_text("WORD = 'source'")
    assert built.run("from shop.handlers import WORD; print(WORD)") == "compiled"


def test_a_second_equal_bundle_starts_no_process(project, monkeypatch):
    project.write({"shop/handlers.py": "<handler>", "shop/more.py": "<handler>"})
    first = project.bundle()
    monkeypatch.setattr("subprocess.run", lambda *a, **_: pytest.fail(f"ran {a}"))

    assert project.bundle("shop.more").folder.name == first.folder.name


def test_a_bundle_over_the_limit_is_refused_by_its_largest_parts(project, monkeypatch):
    monkeypatch.setattr("bucketwire_cdk.bundling.staging.LIMIT", 2 * 2**20)
    project.write({"shop/handlers.py": "<handler>", "shop/model.bin": "0" * 3 * 2**20})

    with pytest.raises(ConfigError, match=r"allows 2 unzipped\. Largest: shop \(3 MiB\)"):
        project.bundle()


def test_nothing_is_built_for_a_stack_that_cdk_does_not_bundle(project):
    project.write({"shop/handlers.py": "<handler>"})

    built = project.bundle(context={"aws:cdk:bundling-stacks": ["Other"]}, requirements=["absent"])

    assert (built.folder, built.entry_point) == (None, "shop.handlers.handle")


def test_the_defaults_are_this_python_on_arm_unless_context_differs():
    from aws_cdk import App

    from bucketwire_cdk.bundling import default_architecture, default_runtime

    assert default_runtime().name == f"python3.{sys.version_info.minor}"
    assert default_architecture(App()).name == "arm64"
    assert default_architecture(App(context={"bucketwire:architecture": "x86_64"})).name == "x86_64"
    with pytest.raises(ConfigError, match="Use arm64 or x86_64"):
        default_architecture(App(context={"bucketwire:architecture": "amd64"}))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("python3.99", r"finds no 3\.99 to byte-compile with\. Run `uv python install 3\.99`"),
        ("python3.10", "Python 3.11 or later"),
        ("nodejs22.x", "Python 3.11 or later"),
    ],
)
def test_a_runtime_that_cannot_be_built_for_is_refused(project, name, message):
    project.write({"shop/handlers.py": "<handler>"})

    with pytest.raises(ConfigError, match=message):
        project.bundle(runtime=runtime(name))


def test_functions_of_one_app_share_an_asset_only_if_their_bundles_are_equal(project, tmp_path):
    from aws_cdk import App, Stack, aws_s3

    from bucketwire_cdk import BucketWire

    project.install("prices", {"prices.py": ""})
    source = (
        "from bucketwire import on_object\nhandle = on_object(name='{0}', prefix='{0}/')(print)"
    )
    project.write({f"shop/{name}.py": source.format(name) for name in "abc"})
    app = App(outdir=str(tmp_path / "out"), builtin_cloud_formation_validation=False)
    stack = Stack(app, "Shop")
    wire = BucketWire(stack, "Wire", bucket=aws_s3.Bucket(stack, "Bucket"))

    for name, requirements in {"a": [], "b": [], "c": ["prices"]}.items():
        wire.queue(importlib.import_module(f"shop.{name}").handle, requirements=requirements)

    resources = app.synth().get_stack_by_name("Shop").template["Resources"].values()
    functions = [one for one in resources if one["Type"] == "AWS::Lambda::Function"]
    zips = {
        one["Properties"]["Handler"]: one["Properties"]["Code"].get("S3Key") for one in functions
    }
    assert zips["shop.a.handle"] == zips["shop.b.handle"] != zips["shop.c.handle"]
    (with_prices,) = (tmp_path / "out").glob("asset.*/prices.py")
    assert f"{with_prices.parent.name}.zip" == f"asset.{zips['shop.c.handle']}"
