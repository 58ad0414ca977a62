"""Wires a bucket with plain boto3: soundly, unless an argument says otherwise."""

import json

from bucketwire import aws

BUCKET = "local-bucket"
ARN = f"arn:aws:s3:::{BUCKET}"
LETTERS = "arn:aws:sqs:us-east-1:123456789012:local-dead-letters"
REDRIVE = json.dumps({"deadLetterTargetArn": LETTERS, "maxReceiveCount": 5})


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


def admitting(service, action, source=ARN):
    return {
        "Effect": "Allow",
        "Principal": {"Service": f"{service}.amazonaws.com"},
        "Action": action,
        "Resource": "*",
        "Condition": {"ArnLike": {"aws:SourceArn": source}},
    }


def writing(pattern, effect="Allow", action="s3:PutObject"):
    return {"Effect": effect, "Action": action, "Resource": f"{ARN}/{pattern}"}


def queue(name="work", sender=("s3", ARN), **attributes):
    sound = {
        "Policy": policy(admitting(sender[0], "sqs:SendMessage", sender[1])),
        "RedrivePolicy": REDRIVE,
        "VisibilityTimeout": "360",
    }
    given = {key: value for key, value in (sound | attributes).items() if value}
    aws.client("sqs").create_queue(QueueName=name, Attributes=given)
    return f"arn:aws:sqs:us-east-1:123456789012:{name}"


def function(name="react", may=(), *, reads=None, invoker="s3", letters=True, **settings):
    iam, functions = aws.client("iam"), aws.client("lambda")
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}}
    trust = policy({**trust, "Action": "sts:AssumeRole"})
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    first, *others = may or [writing("out/*")]
    iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy(first))
    if others:
        managed = iam.create_policy(PolicyName=name, PolicyDocument=policy(*others))
        iam.attach_role_policy(RoleName=name, PolicyArn=managed["Policy"]["Arn"])
    arn = functions.create_function(
        FunctionName=name,
        Role=role,
        Runtime="python3.13",
        Handler="index.handler",
        Code={"ZipFile": b"code"},
        Timeout=60,
        **settings,
    )["FunctionArn"]
    if letters and not reads:
        ends = {"OnFailure": {"Destination": LETTERS}}
        functions.put_function_event_invoke_config(FunctionName=name, DestinationConfig=ends)
    if reads:
        functions.create_event_source_mapping(FunctionName=name, EventSourceArn=reads)
    elif invoker:
        functions.add_permission(
            FunctionName=name,
            StatementId="sender",
            Action="lambda:InvokeFunction",
            Principal=f"{invoker}.amazonaws.com",
        )
    return arn


def notify(*destinations, event="s3:ObjectCreated:*", **settings):
    """Each destination is an ARN, or an ARN with a prefix and perhaps a suffix."""
    sorts = {"lambda": "LambdaFunction", "sqs": "Queue", "sns": "Topic"}
    for each in destinations:
        arn, *parts = (each, "in/") if isinstance(each, str) else each
        rules = [{"Name": n, "Value": v} for n, v in zip(("prefix", "suffix"), parts, strict=False)]
        sort = sorts[arn.split(":")[2]]
        entry = {f"{sort}Arn": arn, "Events": [event], "Filter": {"Key": {"FilterRules": rules}}}
        settings.setdefault(f"{sort}Configurations", []).append(entry)
    aws.client("s3").put_bucket_notification_configuration(
        Bucket=BUCKET, NotificationConfiguration=settings, SkipDestinationValidation=True
    )


def rule(to, key, *, bucket=BUCKET, letters=True, **settings):
    events = aws.client("events")
    detail = {"bucket": {"name": [bucket]}, "object": {"key": [key]}}
    pattern = {"source": ["aws.s3"], "detail-type": ["Object Created"], "detail": detail}
    events.put_rule(Name=bucket, EventPattern=json.dumps(pattern), **settings)
    aside = {"DeadLetterConfig": {"Arn": LETTERS}} if letters else {}
    events.put_targets(Rule=bucket, Targets=[{"Id": "only", "Arn": to, **aside}])
