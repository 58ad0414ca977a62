"""The emulator deploys all but the workflow itself, and fires no trigger."""

import json
import subprocess
import sys

import pytest

from tests.deploy.loads import key_of

pytestmark = pytest.mark.deploy("glue_workflow")


def test_job_that_waits_for_both_crawlers_saves_their_catalog(example, tmp_path):
    glue, names = example.client("glue"), example.resources("AWS::Glue::Trigger")
    start, crawled = (glue.get_trigger(Name=names[id])["Trigger"] for id in ("Start", "AllCrawled"))
    crawlers = {action["CrawlerName"] for action in start["Actions"]}
    assert {test["CrawlerName"] for test in crawled["Predicate"]["Conditions"]} == crawlers
    assert crawled["State"] == "ACTIVATED"
    assert crawled["WorkflowName"] == start["WorkflowName"] == example.outputs["WorkflowName"]

    for name in crawlers:  # The emulator's crawlers read nothing.
        crawler = glue.get_crawler(Name=name)["Crawler"]
        folder = key_of(crawler["Targets"]["S3Targets"][0]["Path"]).split("/")[1]
        table = {"Name": folder, "StorageDescriptor": {"Columns": [{"Name": "id"}]}}
        glue.create_table(DatabaseName=crawler["DatabaseName"], TableInput=table)
    job = glue.get_job(JobName=crawled["Actions"][0]["JobName"])["Job"]
    location, script = job["Command"]["ScriptLocation"], tmp_path / "job.py"
    script.write_bytes(example.get(key_of(location), bucket=location.split("/")[2]))
    given = job["DefaultArguments"] | {"--WORKFLOW_RUN_ID": "wr_1", "--WORKFLOW_NAME": "any"}
    words = [word for pair in given.items() for word in pair]
    subprocess.run([sys.executable, script, *words], env=example.env, check=True)

    assert json.loads(example.get("published/wr_1.json")) == {"customers": ["id"], "orders": ["id"]}
