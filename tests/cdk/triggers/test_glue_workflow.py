import pytest
from aws_cdk import App

from examples.glue_workflow.stack import GlueWorkflowStack

pytestmark = pytest.mark.cdk


@pytest.fixture(scope="module")
def resources():
    app = App(builtin_cloud_formation_validation=False)
    GlueWorkflowStack(app, "Glue")
    return app.synth().get_stack_by_name("Glue").template["Resources"]


@pytest.fixture
def triggers(resources):
    return [each["Properties"] for each in resources.values() if each["Type"].endswith("Trigger")]


def node(entry):
    return (entry.get("JobName") or entry["CrawlerName"])["Ref"]


def workflow_run(triggers, failing):
    """Glue's rule: an active conditional trigger sees only runs that its workflow started."""
    (start,) = (each for each in triggers if each["Type"] == "ON_DEMAND")
    ended, starting = {}, [start]
    while starting:
        for name in (node(action) for each in starting for action in each["Actions"]):
            ended[name] = failing.get(name, "SUCCEEDED")
        starting = [
            each
            for each in triggers
            if each.get("StartOnCreation")
            and each["WorkflowName"] == start["WorkflowName"]
            and node(each["Actions"][0]) not in ended
            and {"AND": all, "ANY": any}[each["Predicate"]["Logical"]](
                ended.get(node(test)) == test["State" if "JobName" in test else "CrawlState"]
                for test in each["Predicate"]["Conditions"]
            )
        ]
    return ended.keys() - {"CrawlOrders", "CrawlCustomers"}


@pytest.mark.parametrize(
    ("failing", "jobs"),
    [
        ({}, {"Publish"}),
        ({"CrawlOrders": "FAILED"}, {"Report"}),
        ({"CrawlCustomers": "FAILED"}, {"Report"}),
        ({"Publish": "TIMEOUT"}, {"Publish", "Report"}),
    ],
)
def test_one_job_runs_after_all_crawlers_and_another_after_any_failure(triggers, failing, jobs):
    assert workflow_run(triggers, failing) == jobs


def test_triggers_join_the_workflow_one_after_another(resources):
    waits = [resources[id]["DependsOn"] for id in ("Start", "AllCrawled", "AnyFailed")]
    assert waits == [["Workflow"], ["Start"], ["AllCrawled"]]
    name = resources["Workflow"]["Properties"]["Name"]
    assert resources["Start"]["Properties"]["WorkflowName"] == name
