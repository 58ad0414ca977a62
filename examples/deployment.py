"""Runs the CDK CLI against an account, real or emulated, and looks at what it deployed."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import boto3

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = sorted(file.parent.name for file in ROOT.glob("examples/*/stack.py"))
T = TypeVar("T")


class CdkFailed(Exception):
    """Holds what the CLI printed."""


def stack_name(example: str, prefix: str = "bucketwire") -> str:
    return f"{prefix}-{example.replace('_', '-')}"


def wait_until(probe: Callable[[], T | None], what: str = "a result", timeout: float = 90) -> T:
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        time.sleep(0.25)
    return result


class Account:
    """Wherever the standard AWS variables in `env` lead."""

    def __init__(self, env: Mapping[str, str] = os.environ, timeout: float | None = None) -> None:
        self._timeout = timeout
        # cdk.json says `python`, which must be this one.
        self.env = {**env, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}
        self._session = boto3.Session(region_name=env.get("AWS_REGION"))
        self._clients: dict[str, Any] = {}

    def client(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self._session.client(
                service,
                endpoint_url=self.env.get("AWS_ENDPOINT_URL"),
                verify=self.env.get("AWS_CA_BUNDLE"),
            )
        return self._clients[service]

    @property
    def region(self) -> str:
        return self.client("cloudformation").meta.region_name

    def cdk(self, *arguments: str | Path, cwd: Path = ROOT) -> str:
        program = shutil.which("cdk", path=ROOT / "node_modules" / ".bin")
        if program is None:
            raise CdkFailed("The CDK CLI is not installed. Run `python3 dev.py setup`.")
        result = subprocess.run(
            [program, *arguments, "--no-notices", "--no-color"],
            cwd=cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=self._timeout,
        )
        if result.returncode:
            raise CdkFailed(f"cdk {arguments[0]} failed:\n{result.stdout[-6000:]}")
        return result.stdout

    def deploy(self, assembly: Path, *stacks: str) -> None:
        """Deploy stacks of a synthesised app, side by side, without asking."""
        options = ["--require-approval=never", "--method=direct", "--concurrency=8"]
        self.cdk("deploy", *stacks, "--app", assembly, *options)


class Deployment:
    """One deployed stack. `bucket` is the one that its output `BucketName` names."""

    def __init__(self, account: Account, name: str) -> None:
        self.name = name
        self.env = account.env
        self.client = account.client
        (stack,) = self.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        self.outputs = {one["OutputKey"]: one["OutputValue"] for one in stack.get("Outputs", [])}

    wait_until = staticmethod(wait_until)

    @property
    def bucket(self) -> str:
        return self.outputs["BucketName"]

    def put(self, key: str, body: bytes | str, **options: Any) -> dict[str, Any]:
        return self.client("s3").put_object(Bucket=self.bucket, Key=key, Body=body, **options)

    def get(self, key: str, *, bucket: str | None = None) -> bytes | None:
        s3 = self.client("s3")
        try:
            return s3.get_object(Bucket=bucket or self.bucket, Key=key)["Body"].read()
        except s3.exceptions.NoSuchKey:
            return None

    def keys(self, prefix: str = "", *, bucket: str | None = None) -> list[str]:
        pages = self.client("s3").get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=bucket or self.bucket, Prefix=prefix).search("Contents[].Key")
        return [key for key in found if key]

    def messages(self, queue_url: str) -> list[str]:
        """The bodies of up to ten messages, which stay in the queue."""
        reply = self.client("sqs").receive_message(
            QueueUrl=queue_url, MaxNumberOfMessages=10, VisibilityTimeout=0
        )
        return [message["Body"] for message in reply.get("Messages", [])]

    def resources(self, kind: str) -> dict[str, str]:
        """Physical IDs by logical ID, for a type such as AWS::SQS::Queue."""
        pages = self.client("cloudformation").get_paginator("list_stack_resources")
        return {
            one["LogicalResourceId"]: one["PhysicalResourceId"]
            for one in pages.paginate(StackName=self.name).search("StackResourceSummaries[]")
            if one["ResourceType"] == kind
        }
