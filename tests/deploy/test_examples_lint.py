"""cfn-lint and cdk-nag's AwsSolutions pack on every example, from one synth without bundling."""

import json

import pytest

from examples.deployment import EXAMPLES, stack_name

pytestmark = [pytest.mark.cdk, pytest.mark.xdist_group("lint")]


@pytest.fixture(scope="module")
def assembly(request, tmp_path_factory):
    from aws_cdk import App, Stack, Validations, aws_s3
    from cdk_nag import AwsSolutionsChecks

    from examples.app import add_examples

    selected = {
        item.callspec.params["name"]
        for item in request.session.items
        if item.path == request.path and hasattr(item, "callspec")
    }
    folder = tmp_path_factory.mktemp("lint")
    context = {
        "examples": ",".join(sorted(selected)),
        "aws:cdk:bundling-stacks": [],
        "@aws-cdk/core:failSynthOnValidationErrors": False,
    }
    app = App(outdir=str(folder), context=context)
    add_examples(app)
    careless = aws_s3.CfnBucket(Stack(app, "careless"), "Bucket")
    careless.add_property_override("Misspelt", True)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()
    return folder


def lint(assembly, stack):
    from cfnlint.api import lint_file

    return [str(match) for match in lint_file(assembly / f"{stack}.template.json")]


def nag(assembly, stack):
    report = json.loads((assembly / "validation-report.json").read_text())
    return [
        f"{violation['ruleName']} at {construct['constructPath']}: {violation['description']}"
        for plugin in report["pluginReports"]
        for violation in plugin["violations"]
        for construct in violation["violatingConstructs"]
        if construct["constructPath"].startswith(f"{stack}/")
    ]


@pytest.mark.parametrize("name", EXAMPLES)
def test_cfn_lint_finds_nothing(assembly, name):
    assert lint(assembly, stack_name(name)) == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_cdk_nag_finds_nothing(assembly, name):
    assert nag(assembly, stack_name(name)) == []


def test_both_find_fault_with_a_careless_stack(assembly):
    assert "Misspelt" in "".join(lint(assembly, "careless"))
    assert "AwsSolutions-S10" in "".join(nag(assembly, "careless"))
