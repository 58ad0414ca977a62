import json

import pytest
from aws_cdk import Duration
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kinesis as kinesis
from cfnlint.api import lint
from moto.events.models import EventPattern

from bucketwire import ConfigError
from bucketwire.needs import Queue
from bucketwire.triggers import on_change
from bucketwire_cdk.triggers.feeds import ChangeFeed
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk

MATCH = [{"eventName": ["INSERT"]}, {"dynamodb": {"NewImage": {"state": {"S": ["paid"]}}}}]


def enrichment(prefix="orders/", **options):
    return on_change(prefix=prefix, name="enrich", **options)(lambda record, bucket: None)


def table(scene, stream=dynamodb.StreamViewType.NEW_IMAGE):
    key = dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING)
    return dynamodb.Table(scene.stack, "Table", partition_key=key, stream=stream)


@pytest.fixture(scope="module")
def template():
    scene = Scene(alarms=True)
    scene.wire.on(enrichment(match=MATCH), source=table(scene))
    ChangeFeed(scene.wire, "Clicks", source=kinesis.Stream(scene.stack, "Stream"), prefix="clicks/")
    buffer = Duration.minutes(5)
    ChangeFeed(scene.wire, "Mail", source=scene.queue(), prefix="mail/", buffer=buffer)
    return scene.template()


def test_cfn_lint_accepts_a_feed_from_each_source(template):
    assert [str(match) for match in lint(json.dumps(template.raw)) if match.rule.id[0] == "E"] == []


def test_pipe_goes_from_the_stream_through_the_function_to_firehose(template):
    pipe = template["WireenrichPipe"]
    assert (pipe["Source"], pipe["Enrichment"], pipe["Target"]) == (
        "<Table.StreamArn>",
        "<WireenrichFunction.Arn>",
        "<WireenrichStream.Arn>",
    )
    assert pipe["SourceParameters"]["DynamoDBStreamParameters"] == {
        "StartingPosition": "TRIM_HORIZON",
        "BatchSize": 100,
        "MaximumRetryAttempts": 100,
        "OnPartialBatchItemFailure": "AUTOMATIC_BISECT",
        "DeadLetterConfig": {"Arn": "<WireenrichDeadLetters.Arn>"},
    }
    reads = ("DescribeStream", "GetRecords", "GetShardIterator", "ListStreams")
    assert template.allowed("WireenrichPipesAccess") == {
        **{f"dynamodb:{action}": {"<Table.StreamArn>"} for action in reads},
        "sqs:SendMessage": {"<WireenrichDeadLetters.Arn>"},
        "lambda:InvokeFunction": {"<WireenrichFunction.Arn>"},
        "firehose:PutRecord": {"<WireenrichStream.Arn>"},
        "firehose:PutRecordBatch": {"<WireenrichStream.Arn>"},
    }
    assert "WireenrichPipesAccess" in template.depends_on("WireenrichPipe")


def test_function_can_set_a_record_aside_and_write_it_later(template):
    variables = template["WireenrichFunction"]["Environment"]["Variables"]
    assert variables["BUCKETWIRE_QUEUE_URL"] == "<WireenrichQueue>"
    allowed = template.allowed("WireenrichAccess")
    assert "<WireenrichQueue.Arn>" in allowed["sqs:SendMessage"]
    assert allowed["s3:PutObject"] == {"<Bucket.Arn>/orders/*"}


@pytest.mark.parametrize(
    ("action", "state", "passes"),
    [("INSERT", "new", True), ("MODIFY", "paid", True), ("MODIFY", "new", False)],
)
def test_filters_pass_a_record_that_fits_any_pattern(template, action, state, passes):
    record = {"eventName": action, "dynamodb": {"NewImage": {"state": {"S": state}}}}
    filters = template["WireenrichPipe"]["SourceParameters"]["FilterCriteria"]["Filters"]
    assert any(EventPattern.load(f["Pattern"]).matches_event(record) for f in filters) == passes


def test_feeds_without_python_read_kinesis_and_a_queue(template):
    clicks, mail = template["WireClicksPipe"], template["WireMailPipe"]
    assert "Enrichment" not in clicks | mail
    aside = clicks["SourceParameters"]["KinesisStreamParameters"]["DeadLetterConfig"]
    assert aside == {"Arn": "<WireClicksDeadLetters.Arn>"}
    assert template.allowed("WireClicksPipesAccess")["kinesis:GetRecords"] == {"<Stream.Arn>"}
    assert mail["SourceParameters"] == {"SqsQueueParameters": {"BatchSize": 10}}
    assert template.allowed("WireMailPipesAccess")["sqs:DeleteMessage"] == {"<Theirs.Arn>"}
    assert template["WireMailPipeAlarm"]["Dimensions"][0]["Value"] == "<WireMailPipe>"


def test_firehose_writes_lines_under_the_prefix_alone(template):
    to_s3 = template["WireMailStream"]["ExtendedS3DestinationConfiguration"]
    assert (to_s3["Prefix"], to_s3["FileExtension"]) == ("mail/", ".jsonl.gz")
    assert to_s3["CompressionFormat"] == "GZIP"
    assert to_s3["BufferingHints"]["IntervalInSeconds"] == 300
    assert to_s3["ProcessingConfiguration"]["Processors"] == [{"Type": "AppendDelimiterToRecord"}]


def test_firehose_has_the_trust_and_the_actions_that_its_guide_lists(template):
    allowed = template.allowed("WireMailFirehoseAccess")
    for action in ("AbortMultipartUpload", "GetObject", "PutObject"):
        assert allowed[f"s3:{action}"] == {"<Bucket.Arn>/mail/*"}
    for action in ("GetBucketLocation", "ListBucket", "ListBucketMultipartUploads"):
        assert allowed[f"s3:{action}"] == {"<Bucket.Arn>"}
    (trust,) = template["WireMailFirehoseRole"]["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "firehose.amazonaws.com"}
    assert "Condition" not in trust


@pytest.mark.parametrize(
    ("bad", "options", "says"),
    [
        (enrichment(), lambda s: {}, "needs source="),
        (enrichment(), lambda s: {"source": table(s, None)}, "a table that has a stream"),
        (enrichment(), lambda s: {"source": s.queue(), "timeout": Duration.minutes(6)}, "300 s"),
        (enrichment(), lambda s: {"source": s.queue(), "buffer": Duration.hours(1)}, "900 s"),
        (enrichment("orders"), lambda s: {"source": s.queue()}, "ends in '/'"),
        (enrichment(match=MATCH * 3), lambda s: {"source": s.queue()}, "a pipe takes 5"),
        (enrichment(match={"a": [{"wildcard": "*"}]}), lambda s: {"source": s.queue()}, "wildcard"),
    ],
)
def test_feed_that_aws_would_refuse_is_refused(bad, options, says):
    scene = Scene()
    with pytest.raises(ConfigError, match=says):
        scene.wire.on(bad, **options(scene))


def test_loop_back_into_the_source_queue_is_refused():
    scene = Scene()
    queue = scene.queue()
    ChangeFeed(scene.wire, "Mail", source=queue, prefix="mail/")
    scene.wire.queue(handler("echo", "mail/", needs=[Queue("in")]), resources={"in": queue})
    with pytest.raises(RuntimeError, match=r"Loop: Mail .* triggers echo .* leads to Mail"):
        scene.template()
