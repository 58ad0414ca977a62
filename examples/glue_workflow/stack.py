"""Glue's conditional triggers: one job when all crawlers succeed, another when anything fails.

A conditional trigger sees only runs that descend from one starting trigger. So everything here
belongs to a workflow, which is started by StartWorkflowRun, and never by StartJobRun.
"""

from pathlib import Path

from aws_cdk import Acknowledgment, CfnOutput, Stack, Validations
from aws_cdk import aws_glue as glue
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from examples.bucket import example_bucket

_GLUE_POLICY = "service-role/AWSGlueServiceRole"


class GlueWorkflowStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        self.bucket = example_bucket(self)
        self.script = assets.Asset(self, "Script", path=str(Path(__file__).parent / "snapshot.py"))
        self._make_role()
        self.database = glue.CfnDatabase(
            self,
            "Database",
            catalog_id=self.account,
            database_input={"name": id.lower().replace("-", "_")},
        )
        self._triggers_wait_for: list[Construct] = []
        if self.node.try_get_context("emulator") != "true":  # ministack lacks this type.
            workflow = glue.CfnWorkflow(self, "Workflow", name=id, max_concurrent_runs=1)
            self._triggers_wait_for = [workflow]
        self.workflow_name = id
        crawlers = [self._crawler("orders"), self._crawler("customers")]
        publish, report = self._job("Publish", "published/"), self._job("Report", "incidents/")

        self._trigger("Start", [{"crawlerName": crawler} for crawler in crawlers])
        self._trigger(
            "AllCrawled",
            [{"jobName": publish}],
            logical="AND",
            conditions=[{"crawlerName": each, "crawlState": "SUCCEEDED"} for each in crawlers],
        )
        self._trigger(
            "AnyFailed",
            [{"jobName": report}],
            logical="ANY",
            conditions=[
                *({"crawlerName": each, "crawlState": "FAILED"} for each in crawlers),
                *({"jobName": publish, "state": state} for state in ("FAILED", "TIMEOUT")),
            ],
        )

        CfnOutput(self, "WorkflowName", value=self.workflow_name)

    def _trigger(
        self, id: str, actions: list[dict], logical: str = "", conditions: list[dict] | None = None
    ) -> None:
        equal = [{"logicalOperator": "EQUALS", **each} for each in conditions or ()]
        trigger = glue.CfnTrigger(
            self,
            id,
            workflow_name=self.workflow_name,
            type="CONDITIONAL" if equal else "ON_DEMAND",
            actions=actions,
            predicate={"logical": logical, "conditions": equal} if equal else None,
            # A conditional trigger never fires until it is activated.
            start_on_creation=True if equal else None,
        )
        # Glue refuses a trigger while another is being added to the same workflow.
        trigger.node.add_dependency(*self._triggers_wait_for)
        self._triggers_wait_for = [trigger]

    def _crawler(self, folder: str) -> str:
        crawler = glue.CfnCrawler(
            self,
            f"Crawl{folder.title()}",
            role=self.role.role_arn,
            database_name=self.database.ref,
            targets={"s3Targets": [{"path": self.bucket.s3_url_for_object(f"raw/{folder}/")}]},
        )
        _acknowledge(crawler, "GL1", "CloudWatch encrypts the logs, which hold no data.")
        return crawler.ref

    def _job(self, id: str, prefix: str) -> str:
        job = glue.CfnJob(
            self,
            id,
            role=self.role.role_arn,
            command={
                "name": "pythonshell",
                "pythonVersion": "3.9",
                "scriptLocation": self.script.s3_object_url,
            },
            max_capacity=0.0625,
            timeout=10,
            default_arguments={
                "--database": self.database.ref,
                "--bucket": self.bucket.bucket_name,
                "--prefix": prefix,
            },
        )
        _acknowledge(job, "GL1", "CloudWatch encrypts the logs, which hold no data.")
        _acknowledge(job, "GL3", "A Python shell job has no bookmarks.")
        self._allow("s3:PutObject", f"{prefix}*")
        return job.ref

    def _make_role(self) -> None:
        role = self.role = iam.Role(
            self,
            "Role",
            assumed_by=iam.ServicePrincipal("glue.amazonaws.com"),
            managed_policies=[iam.ManagedPolicy.from_aws_managed_policy_name(_GLUE_POLICY)],
        )
        policy = f"IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/{_GLUE_POLICY}]"
        _acknowledge(role, policy, "Crawlers and jobs reach the catalog and their logs by it.")
        script = self.script.bucket.arn_for_objects(self.script.s3_object_key)
        role.add_to_policy(iam.PolicyStatement(actions=["s3:GetObject"], resources=[script]))
        self._allow("s3:GetObject", "raw/*")

    def _allow(self, action: str, keys: str) -> None:
        arn = self.bucket.arn_for_objects(keys)
        self.role.add_to_policy(iam.PolicyStatement(actions=[action], resources=[arn]))
        bucket = self.get_logical_id(self.bucket.node.default_child)
        finding = f"IAM5[Resource::<{self.resolve(bucket)}.Arn>/{keys}]"
        _acknowledge(self.role, finding, "These are the keys that the workflow uses.")


def _acknowledge(scope: Construct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))
