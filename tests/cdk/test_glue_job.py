import pytest

from bucketwire import ConfigError
from bucketwire.recipes import glue, matillion
from bucketwire_cdk import JsonToParquetJob
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk

ENV = {"account": "123456789012", "region": "eu-west-1"}
convert = glue(name="convert", prefix="raw/orders-", suffix=".json")


def wired(**options):
    scene = Scene(env=ENV)
    job = JsonToParquetJob(scene.stack, "Parquet", bucket=scene.bucket, handler=convert, **options)
    scene.wire.queue(convert, resources=job.resources)
    return scene


@pytest.fixture(scope="module")
def template():
    return wired(schema="id int,\n  name string").template()


def test_the_job_is_told_its_folders_and_runs_one_at_a_time(template):
    (job,) = template.of_type("AWS::Glue::Job").values()
    assert job["DefaultArguments"] == {
        "--source": "s3://<Bucket>/raw/",
        "--output": "s3://<Bucket>/parquet/",
        "--schema": "id int, name string",
    }
    assert (job["ExecutionProperty"], job["MaxRetries"]) == ({"MaxConcurrentRuns": 1}, 0)


def test_the_job_changes_only_its_output_and_its_reports(template):
    allowed = template.allowed("ParquetAccess")
    assert allowed["s3:DeleteObject"] == {"<Bucket.Arn>/parquet/*"}
    assert allowed["s3:PutObject"] == {
        "<Bucket.Arn>/parquet/*",
        "<Bucket.Arn>/manifests/*.report.json",
    }
    assert {"<Bucket.Arn>/raw/orders-*.json", "<Bucket.Arn>/manifests/*"} < allowed["s3:GetObject"]


def test_only_this_jobs_endings_reach_the_recipe(template):
    (rule,) = template.of_type("AWS::Events::Rule").values()
    assert rule["EventPattern"]["detail"] == {
        "jobName": ["<ParquetJob>"],
        "state": ["SUCCEEDED", "FAILED", "TIMEOUT", "STOPPED"],
    }


def test_a_loop_through_the_jobs_output_is_refused():
    scene = wired()
    scene.wire.queue(handler("back", "parquet/", writes="raw/"))
    with pytest.raises(RuntimeError, match=r"Loop: .*Parquet .* writes 'parquet/example'"):
        scene.template()


@pytest.mark.parametrize(
    ("options", "says"), [({"output": ""}, "give it a folder"), ({"workers": 1}, "workers >= 2")]
)
def test_a_job_that_cannot_work_is_refused(options, says):
    with pytest.raises(ConfigError, match=says):
        wired(**options)


def with_output_bucket(*, for_the_job):
    scene = Scene(env=ENV)
    lake = scene.imported("lake")
    job = JsonToParquetJob(
        scene.stack,
        "Parquet",
        bucket=scene.bucket,
        handler=convert,
        output_bucket=lake if for_the_job else None,
    )
    scene.wire.queue(convert, resources=job.resources, output_bucket=lake)
    return scene.template()


def test_the_job_reads_manifests_in_the_output_bucket_and_reports_in_the_source():
    template = with_output_bucket(for_the_job=True)
    job, report = template.allowed("ParquetAccess"), "<Bucket.Arn>/manifests/*.report.json"
    assert template.allowed("WireconvertAccess")["s3:PutObject"] < job["s3:GetObject"]
    assert (
        report in job["s3:PutObject"] & template.allowed("WireconvertendedAccess")["s3:GetObject"]
    )


def test_a_job_that_could_not_read_its_manifests_is_refused():
    with pytest.raises(RuntimeError, match="as output_bucket= too"):
        with_output_bucket(for_the_job=False)


def test_matillions_move_is_refused_while_another_handler_reads_the_files():
    scene = Scene()
    load = matillion(prefix="in/", group="g", project="p", environment="e", job="j")
    scene.wire.fan_out(load, handler("audit", "in/"))
    with pytest.raises(RuntimeError, match=r"matillion-success .* deletes 'in/example'"):
        scene.template()
