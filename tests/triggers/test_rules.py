import pytest

from bucketwire import ConfigError, Reject
from bucketwire.needs import GlueJob
from bucketwire.testing import envelope, object_event, queue_batch
from bucketwire.triggers import config_rule, dms_task, glue_crawler, glue_job, notify, on_event


def collecting(pattern):
    seen = []
    return on_event(pattern)(lambda event, bucket: seen.append(event)), seen


@pytest.mark.parametrize(
    ("pattern", "name", "fields"),
    [
        (
            glue_job(GlueJob("load")),
            "glue-job-failed",
            {"job": "load-sales", "state": "FAILED", "run_id": "jr_" + "4c7e19ab" * 8},
        ),
        (
            glue_crawler("sales", states="SUCCEEDED"),
            "glue-crawler-succeeded",
            {"crawler": "sales", "state": "Succeeded", "message": "Crawler Succeeded"},
        ),
        (
            dms_task(),
            "dms-task-stopped",
            {"state": "STOPPED", "message": "Stop Reason FULL_LOAD_ONLY_FINISHED"},
        ),
        (
            config_rule("s3-versioning"),
            "config-rule-non-compliant",
            {"state": "NON_COMPLIANT", "resource_id": "sales", "resource_type": "AWS::S3::Bucket"},
        ),
        ({"source": [{"prefix": "aws."}]}, "dms-task-stopped", {"source": "aws.dms"}),
    ],
)
def test_event_is_typed_and_runs_once_by_any_way(local_bucket, sample, pattern, name, fields):
    handler, seen = collecting(pattern)
    assert local_bucket.invoke(handler, sample(name)) == ["processed"]
    assert local_bucket.invoke(handler, queue_batch([sample(name)])) == ["duplicate"]
    assert {field: getattr(seen[0], field) for field in fields} == fields


def test_state_of_a_job_run_is_one_event_whatever_its_id(local_bucket, sample):
    handler, _ = collecting(glue_job())
    event = sample("glue-job-failed")
    other_run = event | {"detail": event["detail"] | {"jobRunId": "jr_2"}}
    batch = queue_batch([event, event | {"id": "another"}, other_run])
    assert local_bucket.invoke(handler, batch) == ["processed", "duplicate", "processed"]


@pytest.mark.parametrize("pattern", [glue_job(states="SUCCEEDED"), glue_job("x"), glue_crawler()])
def test_event_that_the_pattern_rules_out_is_ignored(local_bucket, sample, pattern):
    assert local_bucket.invoke(collecting(pattern)[0], sample("glue-job-failed")) == ["ignored"]


@pytest.mark.parametrize(
    ("pattern", "detail"),
    [
        ({"detail.a.b": [1]}, {"a": {"b": 1}}),
        ({"detail": {"a": {"b": [1]}}}, {"a.b": 1}),
        ({"detail": {"a": {"b": [1]}}}, {"a": [{"b": 2}, {"b": 1}]}),
        ({"detail": {"a": ["x"], "b": [None]}}, {"a": ["y", "x"], "b": None}),
        ({"$or": [{"source": ["x"]}, {"detail": {"a": [1.0]}}]}, {"a": 1}),
        ({"source": ["lambda"]}, {"requestContext": {}, "requestPayload": "text"}),
    ],
)
def test_what_eventbridge_matches_is_never_ignored(local_bucket, sample, pattern, detail):
    event = sample("glue-job-failed") | {"source": "lambda", "detail": detail}
    handler, seen = collecting(pattern)
    local_bucket.invoke(handler, queue_batch([event]))
    assert [each.detail for each in seen] == [detail]


def test_redriven_event_is_the_same_event(local_bucket, sample):
    seen = []

    @on_event(glue_crawler())
    def picky(event, bucket):
        seen.append(event)
        if len(seen) == 1:
            raise Reject("not yet")

    local_bucket.invoke(picky, sample("glue-crawler-succeeded"))
    assert local_bucket.invoke(picky, queue_batch(local_bucket.dead_letters())) == ["processed"]
    assert seen[0] == seen[1]


def test_what_is_no_such_event_is_a_dead_letter_with_the_cause(local_bucket, sample):
    lacking = sample("glue-job-failed")
    del lacking["detail"]["jobRunId"]
    bodies = ["text", envelope(object_event("a"), via="direct"), lacking]
    assert local_bucket.invoke(collecting(glue_job())[0], queue_batch(bodies)) == ["rejected"] * 3
    reasons = [letter["reason"] for letter in local_bucket.dead_letters()]
    for reason, cause in zip(reasons, ["Expected JSON", "aws:s3", "jobRunId"], strict=True):
        assert cause in reason


def test_notify_publishes_once_with_a_subject_that_sns_takes(local_bucket, sample, subscribe):
    handler = notify(glue_job(states="FAILED"))
    published = subscribe(handler)
    event = sample("glue-job-failed")
    event["detail"]["jobName"] = "café\n" + "x" * 200
    local_bucket.invoke(handler, queue_batch([event, event]))
    (alert,) = published()
    assert alert["Subject"] == "Glue job caf??".ljust(99, "x")
    assert "FAILED\n\nAnalysisException: Path does not exist" in alert["Message"]


@pytest.mark.parametrize(
    ("declare", "says"),
    [
        (lambda: glue_job("a", states="RUNNING"), "SUCCEEDED, FAILED, TIMEOUT, STOPPED"),
        (lambda: glue_job("a", "FAILED"), "states='FAILED'"),
        (lambda: glue_crawler(["a", "b"]), "one by one"),
        (lambda: glue_crawler(states=[]), "Started"),
        (lambda: dms_task("sales"), "ARN"),
        (lambda: on_event("aws.glue"), "takes a pattern"),
        (lambda: notify(glue_job(), topic="arn:aws:sns:eu-west-1:1:mine"), "resources="),
    ],
)
def test_declaration_that_cannot_work_is_refused(declare, says):
    with pytest.raises(ConfigError, match=says):
        declare()
