import pytest
from aws_cdk import aws_iam as iam

from bucketwire_cdk.worker import WiredWorker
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
