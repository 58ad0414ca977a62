"""Drives and watches deployed examples where the emulator does not play a service's part."""

import json

from examples.deployment import ROOT


def upload_samples(example, name, folder):
    """Upload the example's sample files under `folder`, and give their keys by file name."""
    keys = {}
    for file in (ROOT / "examples" / name / "bucket").rglob("*.*"):
        keys[file.name] = f"{folder}{file.name}"
        example.put(keys[file.name], file.read_bytes())
    return keys


def inbox(example, name, topic):
    """Gives a function that returns what the topic has published, in SNS's envelopes."""
    sqs = example.client("sqs")
    url = sqs.create_queue(QueueName=name)["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"][
        "QueueArn"
    ]
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": policy})
    example.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    return lambda: [json.loads(body) for body in example.messages(url)]


def subscribe(example, name):
    """Gives a function that returns the state last announced for each key."""
    published = inbox(example, name, example.outputs["ResultsTopicArn"])

    def announced():
        notices = [json.loads(each["Message"]) for each in published()]
        return {file["key"]: notice["state"] for notice in notices for file in notice["files"]}

    return announced


def runs_for(example, keys):
    """Waits until Glue has runs for all these keys, and gives those runs."""
    wanted = {f"s3://{example.bucket}/{key}" for key in keys}

    def found():
        runs, missing = [], set(wanted)
        listed = example.client("glue").get_job_runs(JobName=example.outputs["JobName"])
        for run in listed["JobRuns"]:
            manifest = json.loads(example.get(key_of(run["Arguments"]["--manifest"])))
            if urls := wanted & {entry["url"] for entry in manifest["entries"]}:
                runs.append(run)
                missing -= urls
        return not missing and runs

    return example.wait_until(found, "Glue's runs")


def key_of(url):
    return url.split("/", 3)[3]


def end_run(example, run):
    event = json.loads((ROOT / "events" / "glue-job-succeeded.json").read_text())
    event["detail"] |= {"jobName": run["JobName"], "jobRunId": run["Id"]}
    send_as_service(example, event)


def send_as_service(example, event):
    """The emulator sends no service's events, and only AWS may put one on a bus as `aws.*`.

    So the test asks which deployed rule would match, and puts it in that rule's queue.
    """
    events, sqs, body = example.client("events"), example.client("sqs"), json.dumps(event)

    def matches(rule):
        pattern = events.describe_rule(Name=rule)["EventPattern"]
        return events.test_event_pattern(EventPattern=pattern, Event=body)["Result"]

    (rule,) = filter(matches, example.resources("AWS::Events::Rule").values())
    (target,) = events.list_targets_by_rule(Rule=rule)["Targets"]
    url = sqs.get_queue_url(QueueName=target["Arn"].rpartition(":")[2])["QueueUrl"]
    sqs.send_message(QueueUrl=url, MessageBody=body)
