"""A Glue Python shell job that saves what the catalog holds, under the workflow run's id."""

import argparse
import json

import boto3


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("database", "bucket", "prefix", "WORKFLOW_RUN_ID"):
        parser.add_argument(f"--{name}", required=True)
    given, _ = parser.parse_known_args()
    pages = boto3.client("glue").get_paginator("get_tables").paginate(DatabaseName=given.database)
    tables = {
        table["Name"]: [column["Name"] for column in table["StorageDescriptor"]["Columns"]]
        for table in pages.search("TableList[]")
    }
    key = f"{given.prefix}{given.WORKFLOW_RUN_ID}.json"
    boto3.client("s3").put_object(Bucket=given.bucket, Key=key, Body=json.dumps(tables))


if __name__ == "__main__":
    main()
