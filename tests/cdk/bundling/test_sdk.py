"""botocore's service models: only those that the code can ask for."""

import pytest

SERVICES = "import botocore.session as s; print(*s.get_session().get_available_services())"


def test_services_named_anywhere_in_the_code_are_kept(project):
    project.install("mailer", {"mailer.py": "SERVICE = 'sesv2'"})
    source = (
        "import boto3, mailer\ndef labels():\n    return boto3.client('rekognition')\n<handler>"
    )
    project.write({"shop/handlers.py": source})

    built = project.bundle()

    services = set(built.run(SERVICES).split())
    assert {"s3", "dynamodb", "sqs", "sts", "rekognition", "sesv2"} <= services
    assert not {"ec2", "sagemaker"} & services
    code = "import shop.handlers as h; print(h.labels().meta.service_model.service_id)"
    assert built.run(f"{code}; h.boto3.resource('dynamodb')") == "Rekognition"


@pytest.mark.parametrize(
    ("code", "requirements", "kept"),
    [
        ("make = lambda: boto3.client('s3')", [], {"s3", "sts"}),
        ("make = lambda: boto3.client('s3')", ["botocore"], {"s3", "sts", "sagemaker"}),
        ("make = lambda name: boto3.client(name)", [], {"s3", "sts", "sagemaker"}),
    ],
)
def test_a_computed_name_or_asking_for_botocore_keeps_every_service(
    project, lean, code, requirements, kept
):
    models = {f"botocore/data/{name}/1/service-2.json": "" for name in ("s3", "sts", "sagemaker")}
    project.write({"shop/handlers.py": f"{code}\n<handler>"})
    project.install("botocore", models)
    project.install("small_sdk", {}, requires=["botocore"])

    built = project.bundle(requirements=["small_sdk", *requirements])

    assert {folder.name for folder in (built.folder / "botocore/data").iterdir()} == kept


@pytest.mark.parametrize(
    ("source", "computed"),
    [
        ("boto3.client('s3', region_name=region)", False),
        ("session.resource(service_name='s3', **options)", False),
        ("self.client()", False),
        ("boto3.client(os.environ['SERVICE'])", True),
        ("client(service_name=f'bedrock-{kind}')", True),
        ("session.create_client(**options)", True),
    ],
)
def test_a_computed_name_is_told_from_a_spelled_one(tmp_path, source, computed):
    from bucketwire_cdk.bundling.sdk import computes_a_service_name

    (tmp_path / "code.py").write_text(source)

    assert computes_a_service_name(tmp_path / "code.py") is computed
