"""Runs the job's script on the Spark that .ci/spark installs, with a folder for each bucket."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON = ROOT / ".envs" / "spark" / "bin" / "python"
SCRIPT = ROOT / "infra" / "bucketwire_cdk" / "glue" / "json_to_parquet.py"


def run_job(arguments, bucket, folder, script=SCRIPT):
    """pyspark comes without an S3 client, so Hadoop mounts `folder` at `s3://bucket/`."""
    settings = {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        f"spark.hadoop.fs.viewfs.mounttable.{bucket}.linkFallback": folder.as_uri(),
        # Small enough that a test's file is split between workers.
        "spark.sql.files.maxPartitionBytes": "65536",
        "spark.ui.enabled": "false",
        # A JVM that is quick to start.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    options = [f"--conf {shlex.quote(f'{name}={value}')}" for name, value in settings.items()]
    result = subprocess.run(
        [PYTHON, script, *(word for pair in arguments.items() for word in pair)],
        cwd=folder.parent,
        env={
            **os.environ,
            "PYSPARK_PYTHON": str(PYTHON),
            "PYSPARK_SUBMIT_ARGS": " ".join(["--master local[2]", *options, "pyspark-shell"]),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "TZ": "Asia/Kolkata",  # No value may depend on the machine's zone.
        },
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-6000:]
