"""A gate on what the real recipes leave behind for each file that loaded."""

import pytest

from bucketwire.needs import GlueJob, Queue
from bucketwire.recipes import glue, matillion
from bucketwire.testing import object_event, queue_batch
from bucketwire.triggers import on_complete_set
from tests.recipes.loads import companion, take


def by_glue(bucket, key, succeeds, sample):
    load, job = glue(prefix="in/", name="load"), GlueJob("job")

    def runs():
        return {run["Id"] for run in job.client.get_job_runs(JobName=job.address)["JobRuns"]}

    bucket.provide(load)
    earlier = runs()
    bucket.deliver(load, bucket.upload(key, key))
    (run,) = runs() - earlier
    detail = {"jobName": "job", "jobRunId": run, "state": "SUCCEEDED" if succeeds else "FAILED"}
    bucket.invoke(companion(load, "ended"), sample("glue-job-failed") | {"detail": detail})


def by_matillion(bucket, key, succeeds, sample):
    load = matillion(group="G", project="P", environment="E", job="J", prefix="in/", name="load")
    bucket.deliver(load, bucket.upload(key, key))
    replies = queue_batch(take(Queue("load-listen").address))
    bucket.invoke(companion(load, "success" if succeeds else "failure"), replies)


@pytest.mark.parametrize(("load", "folder"), [(by_glue, "loaded"), (by_matillion, "success")])
def test_set_runs_when_its_files_have_loaded_and_not_before(local_bucket, sample, load, folder):
    runs = []

    @on_complete_set(folder + "/in/{date}/{region}.csv", members={"region": ["eu", "us"]})
    def both(files, bucket):
        runs.append(
            [f"in/1/{name}.csv" in obj.read().decode() for name, obj in files.objects.items()]
        )

    for region, succeeds in [("eu", True), ("us", False), ("us", True)]:
        assert runs == []
        before = set(local_bucket.keys())
        load(local_bucket, f"in/1/{region}.csv", succeeds, sample)
        written = set(local_bucket.keys()) - before
        local_bucket.deliver(
            both, *(object_event(key, bucket=local_bucket.name) for key in written)
        )
    assert runs == [[True, True]]
