"""What the deployed Glue and Matillion examples are driven and watched with."""

import json

from examples.deployment import ROOT


def upload_samples(example, name, folder):
    """Upload the example's sample files under `folder`, and give their keys by file name."""
    keys = {}
    for file in (ROOT / "examples" / name / "bucket").rglob("*.*"):
        keys[file.name] = f"{folder}{file.name}"
        example.put(keys[file.name], file.read_bytes())
    return keys


def subscribe(example, name):
    """Gives a function that returns the state last announced for each key."""
    sqs, topic = example.client("sqs"), example.outputs["ResultsTopicArn"]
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

    def announced():
        notices = [json.loads(json.loads(body)["Message"]) for body in example.messages(url)]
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


def end_run(example, run, state):
    """The emulator sends no state events of its own."""
    detail = {"jobName": run["JobName"], "jobRunId": run["Id"], "state": state, "message": state}
    entry = {"Source": "aws.glue", "DetailType": "Glue Job State Change"}
    reply = example.client("events").put_events(Entries=[entry | {"Detail": json.dumps(detail)}])
    assert reply["FailedEntryCount"] == 0
