import pytest
from aws_cdk import Duration

from bucketwire import ConfigError
from bucketwire.needs import Queue
from bucketwire.triggers import on_message
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk

JOBS = Queue("jobs", name="ETL_Jobs")


def reader(**options):
    return on_message(JOBS, name="read", **options)(lambda message, bucket: None)


@pytest.mark.parametrize("sender_first", [True, False])
def test_queue_is_fitted_to_its_reader_whoever_is_wired_first(sender_first):
    scene = Scene()
    steps = [
        lambda: scene.wire.on(reader(), timeout=Duration.minutes(5)),
        lambda: scene.wire.queue(handler("send", "in/", needs=[JOBS])),
    ]
    for step in steps[::-1] if sender_first else steps:
        step()
    template = scene.template()
    queue = template["WireNeedsjobs"]
    assert (queue["QueueName"], queue["VisibilityTimeout"]) == ("ETL_Jobs", 1800)
    assert queue["RedrivePolicy"]["deadLetterTargetArn"] == "<WirereadDeadLetters.Arn>"
    assert template["WirereadPolling"]["EventSourceArn"] == "<WireNeedsjobs.Arn>"
    assert template.allowed("WirereadAccess")["sqs:SendMessage"] == {"<WirereadDeadLetters.Arn>"}
    assert "<WireNeedsjobs.Arn>" in template.allowed("WiresendAccess")["sqs:SendMessage"]


def test_queue_of_the_users_own_is_checked_and_not_changed():
    scene = Scene()
    with pytest.raises(ConfigError, match="visibility timeout of 30 s"):
        scene.wire.on(reader(), resources={"jobs": scene.queue(visibility=30)})


def test_loop_through_the_queue_is_refused():
    scene = Scene()
    scene.wire.on(reader(writes="in/"))
    scene.wire.queue(handler("send", "in/", needs=[JOBS]))
    with pytest.raises(RuntimeError, match=r"Loop: read .* triggers send .* leads to read"):
        scene.template()
