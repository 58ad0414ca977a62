"""Each refusal beside its nearest valid twin: a case takes one value, first bad and then good."""

import pytest
from aws_cdk import Duration, Environment, Stack, Stage
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_notifications as s3n
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs

from bucketwire import ConfigError, Keys, needs
from bucketwire_cdk import Match, ReceivingBus, Target, WiredHandler
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk

CASES = []
BOTH = ["created", "removed"]


def twins(bad, good, *, says, env=None):
    def add(build):
        CASES.append(pytest.param(build, bad, good, says, env, id=build.__name__))

    return add


@twins("in/done/", "out/", says=["Loop: a (App/Wire) writes 'in/done/example.csv'", "triggers a"])
def writes_its_own_trigger(s, writes):
    s.wire.direct(handler("a", "in/", ".csv", writes=writes))


@twins(".csv", ".parquet", says=["Loop", "'in/example.csv'", "output_bucket="])
def writes_beside_its_input(s, suffix):
    s.wire.queue(handler("a", "in/", ".csv", writes=Keys("in/", suffix)))


@twins("1/", "4/", says=["a (App/Wire) writes '2/example'", "triggers c", "c (App/Wire) writes"])
def loop_through_three_routes(s, last):
    s.wire.queue(handler("a", "1/", writes="2/"))
    s.wire.event_bridge(handler("b", "2/", writes="3/"))
    s.wire.fan_out(handler("c", "3/", writes=last))


@twins("first", "third", says=["Loop", "a (App/Wire)", "b (Prod/Other/Wire)", "s3://first"])
def loop_through_two_buckets_and_stages(s, name):
    owned = s3.Bucket(s.stack, "First", bucket_name="first")
    s.wire_of(owned).queue(handler("a", "in/", writes="x/"), output_bucket=s.imported("second"))
    other = Stack(Stage(s.app, "Prod"), "Other")
    s.wire_of(s.imported("second", other), stack=other).queue(
        handler("b", "x/", writes="in/"), output_bucket=s.imported(name, other, "Out")
    )


@twins(True, False, says=["Loop", "bucket App/Bucket"])
def loop_through_an_import_of_its_own_bucket(s, same):
    source = s.bucket if same else s3.Bucket(s.stack, "Other")
    s.wire.queue(handler("a", "in/", writes="in/"), output_bucket=s.imported(source.bucket_name))


@twins(BOTH, ["created"], says=["Loop: a (App/Wire) deletes 'in/example'"])
def deletes_what_tells_it_of_removals(s, kinds):
    s.wire.queue(handler("a", "in/", kinds=kinds, deletes="in/"))


@twins("in/", "out/", says=["Loop: Plain (App/Wire) writes"])
def plain_function_loops(s, writes):
    s.wire.direct(Target(s.function(), prefix="in/", writes=writes))


@twins("in/x/", "in2/", says=["Overlapping", "a (App/Wire)", "b (App/Wire)", "'in/x/example'"])
def nested_prefixes(s, prefix):
    s.wire.queue(handler("a", "in/"))
    s.wire.direct(handler("b", prefix))


@twins(".tar.gz", ".zip", says=["'in/example.tar.gz'", "fan_out(...)", "event_bridge(...)"])
def one_prefix_and_nested_suffixes(s, suffix):
    s.wire.queue(handler("a", "in/", ".gz"))
    s.wire.queue(handler("b", "in/", suffix))


@twins(BOTH, ["removed"], says=["Overlapping", "s3:ObjectCreated:*"])
def one_filter_and_shared_kinds(s, kinds):
    s.wire.queue(handler("a", "in/"))
    s.wire.queue(handler("b", "in/", kinds=kinds))


@twins("OBJECT_CREATED_PUT", "OBJECT_REMOVED", says=["a (App/Wire)", "Theirs", "'dt=1/example'"])
def overlap_with_plain_cdk_added_later(s, event):
    s.wire.queue(handler("a", "dt=1/"))
    rule = s3.NotificationKeyFilter(prefix="dt%3D")
    s.bucket.add_event_notification(s3.EventType[event], s3n.SqsDestination(s.queue()), rule)


@twins("in/", "other/", says=["Overlapping", "a (App/Wire)", "theirs"])
def overlap_with_the_buckets_own_property(s, prefix):
    rules = [{"name": "prefix", "value": prefix}]
    entry = {"event": "s3:ObjectCreated:Put", "queue": "arn:aws:sqs:us-east-1:111111111111:theirs"}
    s.bucket.node.default_child.notification_configuration = (
        s3.CfnBucket.NotificationConfigurationProperty(
            queue_configurations=[entry | {"filter": {"s3Key": {"rules": rules}}}]
        )
    )
    s.wire.queue(handler("a", "in/"))


@twins("queue", "event_bridge", says=["Overlapping", "a (App/Wire)", "b (Other/Wire)"])
def overlap_between_stacks(s, route):
    s.wire.queue(handler("a", "in/"))
    getattr(s.wire_of(s.bucket, stack=Stack(s.app, "Other")), route)(handler("b", "in/"))


@twins(False, True, says=["b (App/Wire) deletes 'in/example'", "a (App/Wire) may", "follows="])
def deletes_anothers_input(s, follows):
    first = handler("a", "in/", writes="out/")
    s.wire.queue(first)
    s.wire.queue(handler("b", "out/", deletes="in/"), follows=[first] if follows else [])


@twins("thumbs/", "thumbs/a/", says=["a (App/Wire) deletes 'thumbs/example'", "b (App/Wire) may"])
def deletes_more_than_its_own_output(s, deletes):
    s.wire.queue(handler("a", "in/", kinds=BOTH, writes="thumbs/a/", deletes=deletes))
    s.wire.queue(handler("b", "thumbs/"))


@twins(101, 100, says=["101 notification rules", "event_bridge(...)"])
def too_many_notifications(s, count):
    s.wire.queue(Target(s.queue(), suffix=[f".{index}" for index in range(count)]))


@twins("queue", "event_bridge", says=["App/Theirs is FIFO", "event_bridge(...)"])
def fifo_queue(s, route):
    queue = s.queue(fifo=True, content_based_deduplication=True)
    getattr(s.wire, route)(handler("a"), queue=queue)


@twins(True, False, says=["App/Topic is FIFO"])
def fifo_topic(s, fifo):
    s.wire.fan_out(handler("a"), topic=sns.Topic(s.stack, "Topic", fifo=fifo))


@twins(False, True, says=["App/Theirs", "content_based_deduplication=True"])
def fifo_queue_that_wants_an_id(s, by_content):
    s.wire.event_bridge(Target(s.queue(fifo=True, content_based_deduplication=by_content)))


@twins(
    "eu-west-1",
    "us-east-1",
    says=["App/Bucket is in us-east-1", "App/Far in eu-west-1"],
    env=Environment(account="111111111111", region="us-east-1"),
)
def destination_in_another_region(s, region):
    arn = f"arn:aws:sqs:{region}:111111111111:far"
    s.wire.queue(Target(sqs.Queue.from_queue_arn(s.stack, "Far", arn)))


@twins("eu-west-1", "us-east-1", says=["App/Far is in eu-west-1"], env={"region": "us-east-1"})
def bucket_in_another_region(s, region):
    bucket = s3.Bucket.from_bucket_attributes(s.stack, "Far", bucket_name="far", region=region)
    s.wire_of(bucket).event_bridge(handler("a"))


@twins(False, True, says=["would never fire", "222222222222", "bus="], env={"account": "1" * 12})
def rule_on_another_accounts_bucket(s, forwarded):
    bucket = s3.Bucket.from_bucket_attributes(s.stack, "Far", bucket_name="far", account="2" * 12)
    bus = ReceivingBus(s.stack, "Inbox", name="inbox", accounts=["2" * 12]) if forwarded else None
    s.wire_of(bucket).event_bridge(handler("a"), bus=bus)


@twins(True, False, says=["a (App/Wire) and b (App/Wire) both have the function App/Plain"])
def one_function_for_two_handlers(s, same):
    function = s.function()
    s.wire.queue(handler("a", "1/"), function=function)
    s.wire.queue(handler("b", "2/"), function=function if same else s.function("Another"))


@twins("queue", "event_bridge", says=["Nothing on the route of Theirs (App/Wire) sends dead"])
def dead_letter_queue_that_nothing_fills(s, route):
    getattr(s.wire, route)(Target(s.queue()), dead_letter_queue=s.queue("Letters"))


@twins("KMS_MANAGED", "KMS", says=["App/Theirs is encrypted with an AWS-managed key", "s3."])
def aws_managed_key_on_a_queue(s, encryption):
    s.wire.queue(handler("a"), queue=s.queue(encryption=sqs.QueueEncryption[encryption]))


@twins("alias/aws/sns", "alias/ours", says=["App/Topic is encrypted with an AWS-managed key"])
def aws_managed_key_on_a_topic(s, alias):
    key = kms.Alias.from_alias_name(s.stack, "Key", alias)
    s.wire.fan_out(handler("a"), topic=sns.Topic(s.stack, "Topic", master_key=key))


@twins("*.csv", ".csv", says=["a filters", "'*.csv'", "Match(key="])
def star_in_a_suffix(s, suffix):
    s.wire.event_bridge(handler("a", "in/", suffix))


@twins("logs/*", "logs/", says=["Theirs", "'logs/*'", "remove the '*'"])
def star_in_a_plain_cdk_prefix(s, prefix):
    s.wire.queue(handler("a", "in/"))
    rule = s3.NotificationKeyFilter(prefix=prefix)
    s.bucket.add_object_created_notification(s3n.SqsDestination(s.queue()), rule)


@twins(119, 120, says=["App/Theirs has a visibility timeout of 119 s", "120 s", "720 s"])
def visibility_below_the_timeout(s, visibility):
    s.wire.queue(handler("a"), queue=s.queue(visibility=visibility), timeout=Duration.minutes(2))


@twins("a", "b", says=["already wired something named 'a'", "name="])
def one_name_on_one_wire(s, name):
    s.wire.queue(handler("a", "1/"))
    s.wire.queue(handler(name, "2/"))


@twins(True, False, says=["a (App/Wire) and a (App/Second) share a name in the ledger"])
def one_name_in_one_ledger(s, same_bucket):
    s.wire.queue(handler("a", "1/"))
    bucket = s.bucket if same_bucket else s.imported("other")
    s.wire_of(bucket, "Second", ledger=s.wire.ledger).queue(handler("a", "2/"))


@twins("pk", "id", says=["App/Table needs the string partition key 'id'", "'pk'"])
def ledger_with_another_key(s, name):
    key = dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
    ledger = dynamodb.Table(s.stack, "Table", partition_key=key)
    s.wire_of(s.bucket, ledger=ledger).queue(handler("a"))


@twins(True, False, says=["a (App/Wire) and b (App/Wire) both have the queue App/Theirs"])
def one_queue_for_two_handlers(s, same):
    queue = s.queue()
    s.wire.queue(handler("a", "1/"), queue=queue)
    s.wire.queue(handler("b", "2/"), queue=queue if same else s.queue("Another"))


@twins(5, 4, says=["App/Wire/@a/Rule has 6 targets"])
def too_many_targets(s, more):
    rule, queue = s.wire.event_bridge(handler("a")).rule, s.queue()
    for _ in range(more):
        rule.add_target(targets.SqsQueue(queue))


@twins(30, 29, says=["31 rules with wildcards", "App/Wire/@a/Rule", "App/R29"])
def too_many_wildcard_rules(s, others):
    s.wire.event_bridge(handler("a"), match=Match(key="*/x/*"))
    for index in range(others):
        events.CfnRule(s.stack, f"R{index}", event_pattern={"source": [{"wildcard": "a*"}]})


@twins(2, 3, says=["3 rules", "bucketwire:rules-per-bus"])
def too_many_rules(s, quota):
    app = Stage(s.app, "Prod")
    app.node.set_context("bucketwire:rules-per-bus", quota)
    stack = Stack(app, "Other")
    s.wire_of(s.imported("theirs", stack), stack=stack).event_bridge(handler("a"))
    for index in range(2):
        events.CfnRule(stack, f"R{index}", event_pattern={"source": ["x"]})


@twins(140, 120, says=["App/Wire/@a/Rule has a pattern of", "2048"])
def too_long_a_pattern(s, accounts):
    s.wire.event_bridge(handler("a"), match=Match(requester=[f"{n:012}" for n in range(accounts)]))


@twins("*/2024/*", "in/*/2024/*", says=["'*/2024/*'", "a (App/Wire), in/*", "Start it with"])
def pattern_outside_the_filter(s, pattern):
    s.wire.event_bridge(handler("a", "in/"), match=Match(key=pattern))


@twins(38, 37, says=["152 combinations", "Theirs (App/Wire)"])
def too_complex_a_filter_policy(s, count):
    s.wire.fan_out(handler("a"), Target(s.queue(), suffix=[f".{n}" for n in range(count)]))


@twins("direct", "fan_out", says=["direct(...) cannot deliver to a@example.com", "fan_out(...)"])
def email_on_another_route(s, route):
    getattr(s.wire, route)(Target("a@example.com"))


@twins(1, 2, says=["max_concurrency is 2 to 1,000"])
def concurrency_out_of_range(s, most):
    s.wire.queue(handler("a"), max_concurrency=most)


@twins("memory", "memory_size", says=["no option memory=", "memory_size"])
def misspelt_option(s, option):
    s.wire.queue(handler("a"), **{option: 1024})


@twins("sale", "sales", says=["resources= gives 'sale'", "They need: 'sales'"])
def resource_that_nobody_needs(s, id):
    table = dynamodb.Table.from_table_name(s.stack, "Table", "theirs")
    s.wire.queue(handler("a", needs=[needs.Table("sales")]), resources={id: table})


@twins("N", "S", says=["share the need 'sales'", "another id"])
def one_need_with_two_schemas(s, key_type):
    s.wire.queue(handler("a", "1/", needs=[needs.Table("sales")]))
    s.wire.queue(handler("b", "2/", needs=[needs.Table("sales", partition_key=("id", key_type))]))


@twins({}, {"etl": "job"}, says=["GlueJob 'etl'", "resources={'etl': ...}"])
def job_that_was_not_given(s, resources):
    s.wire.queue(handler("a", needs=[needs.GlueJob("etl")]), resources=resources)


@twins(False, True, says=["Nothing sends events to a (App/Wire)"])
def handler_without_a_route(s, routed):
    wired = WiredHandler(s.wire, handler("a"))
    if routed:
        s.wire.queue(wired)


@twins(False, True, says=["cannot wire a Function", "Target(..., prefix=...)"])
def function_without_a_filter(s, wrapped):
    function = s.function()
    s.wire.direct(Target(function) if wrapped else function)


def synth(build, value, env):
    scene = Scene(env)
    build(scene, value)
    return scene.assembly


@pytest.mark.parametrize(("build", "bad", "good", "says", "env"), CASES)
def test_refuses_the_fault_and_passes_its_twin(build, bad, good, says, env):
    with pytest.raises((ConfigError, RuntimeError)) as refusal:
        synth(build, bad, env)

    assert [words for words in says if words not in str(refusal.value)] == [], refusal.value
    assert synth(build, good, env).stacks
