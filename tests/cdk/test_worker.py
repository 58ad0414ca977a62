import pytest
from aws_cdk import Stack
from aws_cdk import aws_iam as iam

from bucketwire_cdk import WiredWorker
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk


def test_a_worker_gets_a_queue_a_ledger_and_grants_but_no_function():
    scene = Scene()
    role = iam.Role(scene.stack, "Task", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
    worker = WiredWorker(scene.wire, handler("load", "in/", ".csv"), role=role)
    scene.wire.queue(worker)
    template = scene.template()

    assert template.notifications() == {
        ("s3:ObjectCreated:*", "in/", ".csv", "<WireloadQueue.Arn>")
    }
    assert not template.of_type("AWS::Lambda::EventSourceMapping")
    (policy,) = (id for id in template.of_type("AWS::IAM::Policy") if "Notifications" not in id)
    allowed = template.allowed(policy)
    for action in (
        "ReceiveMessage",
        "DeleteMessage",
        "ChangeMessageVisibility",
        "GetQueueAttributes",
    ):
        assert allowed[f"sqs:{action}"] == {"<WireloadQueue.Arn>"}
    assert allowed["s3:GetObject"] == {"<Bucket.Arn>/in/*.csv"}
    assert allowed["dynamodb:PutItem"] == {"<WireLedger.Arn>"}
    assert {"BUCKETWIRE_QUEUE_URL", "BUCKETWIRE_LEDGER_TABLE"} < worker.environment.keys()


def test_two_stacks_do_not_overwrite_each_others_policy_on_a_shared_role():
    scene = Scene()
    for name in ("Staging", "Live"):
        stack = Stack(scene.app, name)
        role = iam.Role.from_role_name(stack, "Task", "shared")
        wire = scene.wire_of(scene.imported(name.lower(), stack), stack=stack)
        wire.queue(WiredWorker(wire, handler("load"), role=role))

    staging, live = (scene.template(name)["WireloadAccess"] for name in ("Staging", "Live"))
    assert staging["Roles"] == live["Roles"] == ["shared"]
    assert staging["PolicyName"] != live["PolicyName"]
