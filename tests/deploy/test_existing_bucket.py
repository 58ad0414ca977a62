"""A stack on somebody else's bucket leaves their notifications and their objects alone."""

import json
from pathlib import Path

import pytest

from examples.deployment import Deployment
from tests.deploy.assembly import synthesise

BUCKET = "somebody-elses"


def notifications(account):
    reply = account.client("s3").get_bucket_notification_configuration(Bucket=BUCKET)
    return {one["Id"]: one for one in reply.get("QueueConfigurations", [])}


@pytest.fixture(scope="module")
def foreign(account):
    """The bucket's notifications before we come."""
    s3, sqs = account.client("s3"), account.client("sqs")
    s3.create_bucket(Bucket=BUCKET)
    s3.put_object(Bucket=BUCKET, Key="theirs/secret", Body=b"kept")
    policy = {"Effect": "Allow", "Principal": {"Service": "s3.amazonaws.com"}}
    policy = {"Statement": [policy | {"Action": "sqs:SendMessage", "Resource": "*"}]}
    url = sqs.create_queue(QueueName="theirs", Attributes={"Policy": json.dumps(policy)})[
        "QueueUrl"
    ]
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    theirs = {
        "Id": "theirs",
        "QueueArn": attributes["QueueArn"],
        "Events": ["s3:ObjectCreated:*"],
        "Filter": {"Key": {"FilterRules": [{"Name": "Prefix", "Value": "theirs/"}]}},
    }
    s3.put_bucket_notification_configuration(
        Bucket=BUCKET, NotificationConfiguration={"QueueConfigurations": [theirs]}
    )
    return notifications(account)


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    return tmp_path_factory.mktemp("guest")


@pytest.fixture(scope="module")
def guest(account, foreign, assembly):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).with_name("guest"))
        from guest_stack import add_guest

        synthesise(assembly, add_guest, bucket=BUCKET)
    account.cdk("deploy", "--require-approval=never", "--app", assembly)
    return Deployment(account, "guest")


def test_iam_denies_a_handlers_own_calls_outside_what_it_declares(guest):
    expected = {
        "put_object ours/out/direct": "allowed",
        "put_object theirs/secret": "AccessDenied",
        "put_object ours/in/loop": "AccessDenied",
        "get_object ours/in/calls.json": "allowed",
        "get_object theirs/secret": "AccessDenied",
        "delete_object ours/out/direct": "AccessDenied",
    }

    guest.put("ours/in/calls.json", json.dumps(list(expected)))

    assert json.loads(guest.wait_until(lambda: guest.get("ours/out/calls.json"))) == expected
    assert guest.get("theirs/secret") == b"kept"


def test_a_foreign_notification_survives_deploy_and_destroy(account, foreign, guest, assembly):
    deployed = notifications(account)
    assert deployed.pop("theirs") == foreign["theirs"]
    assert len(deployed) == 1

    account.cdk("destroy", "guest", "--force", "--app", assembly)

    assert notifications(account) == foreign
    guest.put("theirs/afterwards", b"")
    queue = account.client("sqs").get_queue_url(QueueName="theirs")["QueueUrl"]
    assert guest.wait_until(lambda: "theirs/afterwards" in "".join(guest.messages(queue)))
