import pytest
from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns

from bucketwire_cdk import Target, WiredHandler, WiredTarget, WiredWorker
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk

TOPIC = "<WireFanOutTopic>"


@pytest.fixture(scope="module")
def scene():
    s = Scene()
    s.fan = s.wire.fan_out(
        handler("Load", "sales/", ".csv"),
        WiredHandler(s.wire, handler("Fraud", "sales/eu/", kinds=["created", "removed"])),
        Target(s.function(), prefix="sales/dt=1 ?$/", suffix=".csv"),
        Target(s.queue(), prefix="sales/"),
        Target("ops@example.com", prefix="alerts/", name="Mail"),
        memory_size=1024,
    )
    s.wire.fan_out(handler("All", "logs/"), handler("Some", "logs/", ".gz"), filter_policies=True)
    s.wire.fan_out(handler("Guest", "guest/"), topic=sns.Topic(s.stack, "Shared"))
    return s


@pytest.fixture(scope="module")
def template(scene):
    return scene.template()


def test_the_topic_gets_the_narrowest_filters_that_s3_accepts(template):
    assert {each[:3] for each in template.notifications() if each[3] == TOPIC} == {
        ("s3:ObjectCreated:*", "sales/", None),
        ("s3:ObjectCreated:*", "alerts/", None),
        ("s3:ObjectRemoved:*", "sales/eu/", None),
        ("s3:LifecycleExpiration:*", "sales/eu/", None),
    }


@pytest.mark.parametrize("name", ["Load", "Fraud"])
def test_each_handler_has_its_own_queue_and_dead_letters(template, name):
    assert template[f"Wire{name}Subscription"] == {
        "TopicArn": TOPIC,
        "Protocol": "sqs",
        "Endpoint": f"<Wire{name}Queue.Arn>",
        "RawMessageDelivery": True,
        "RedrivePolicy": {"deadLetterTargetArn": f"<Wire{name}DeadLetters.Arn>"},
    }
    bound = {"aws:SourceAccount": "<AccountId>", "aws:SourceArn": TOPIC}
    for queue in ("Queue", "DeadLetters"):
        assert template.senders(f"Wire{name}{queue}Policy") == {
            "sns.amazonaws.com": (["sqs:SendMessage"], bound)
        }
    assert template.wiring(name)["topic"] == TOPIC


def test_s3_publishes_only_once_all_have_subscribed(template):
    subscriptions = template.of_type("AWS::SNS::Subscription").keys()
    assert template.depends_on("BucketNotifications") >= subscriptions


def test_the_topic_is_encrypted_with_a_key_that_s3_may_use(template):
    assert template["WireFanOutTopic"]["KmsMasterKeyId"] == "<WireTopicKey.Arn>"
    assert template.senders("WireTopicKey") == {
        "s3.amazonaws.com": (
            ["kms:GenerateDataKey", "kms:Decrypt"],
            {"aws:SourceAccount": "<AccountId>"},
        )
    }
    _, bound = template.senders("WireFanOutTopicPolicy")["s3.amazonaws.com"]
    assert bound == {"aws:SourceAccount": "<AccountId>", "aws:SourceArn": "<Bucket.Arn>"}


@pytest.mark.parametrize(
    ("name", "protocol", "endpoint", "key"),
    [
        ("Plain", "lambda", "<Plain.Arn>", {"wildcard": "sales/dt%3D1+%3F%24/*.csv"}),
        ("Theirs", "sqs", "<Theirs.Arn>", {"prefix": "sales/"}),
        ("Mail", "email", "ops@example.com", {"prefix": "alerts/"}),
    ],
)
def test_a_plain_subscriber_gets_exactly_its_events(template, name, protocol, endpoint, key):
    subscription = template[f"Wire{name}Subscription"]
    assert (subscription["Protocol"], subscription["Endpoint"]) == (protocol, endpoint)
    assert subscription["FilterPolicyScope"] == "MessageBody"
    assert subscription["FilterPolicy"] == {
        "Records": {"eventName": [{"prefix": "ObjectCreated:"}], "s3": {"object": {"key": [key]}}}
    }


def test_a_plain_function_may_be_invoked_by_this_topic_alone(template):
    permission = template["WirePlainAllowsns"]
    assert (permission["Principal"], permission["SourceArn"]) == ("sns.amazonaws.com", TOPIC)


def test_filter_policies_go_to_the_handlers_that_want_less_than_the_topic_carries(template):
    assert "FilterPolicy" not in template["WireAllSubscription"]
    assert template["WireSomeSubscription"]["FilterPolicy"] == {
        "Records": {"s3": {"object": {"key": [{"wildcard": "logs/*.gz"}]}}}
    }


def test_on_a_topic_of_ones_own_other_buckets_events_are_kept_out(template):
    record = template["WireGuestSubscription"]["FilterPolicy"]["Records"]
    assert record["s3"] == {
        "bucket": {"name": ["<Bucket>"]},
        "object": {"key": [{"prefix": "guest/"}]},
    }


def test_a_plain_function_may_have_a_queue_and_a_worker_may_subscribe():
    s = Scene()
    role = iam.Role(Stack(s.app, "Fleet"), "Role", assumed_by=iam.AccountRootPrincipal())
    s.wire.fan_out(
        WiredTarget(s.wire, Target(s.function()), queued=True, batch_size=1),
        WiredWorker(s.wire, handler("Work"), role=role),
    )

    template = s.template()
    assert template["WirePlainPolling"]["BatchSize"] == 1
    for name in ("Plain", "Work"):
        assert template[f"Wire{name}Subscription"]["Endpoint"] == f"<Wire{name}Queue.Arn>"
    assert template["WireWorkAccess"]["Roles"] == ["<Fleet:ExportsOutputRefRole>"]


def test_subscribers_are_returned_and_may_have_their_own_options(scene, template):
    load, fraud, plain, *_ = scene.fan
    assert (scene.fan["Load"], scene.fan[1], plain.queue) == (load, fraud, None)
    assert template["WireLoadFunction"]["MemorySize"] == 1024
    assert template["WireFraudFunction"]["MemorySize"] == 512
