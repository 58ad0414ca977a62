"""Load each sales file into a table."""

from bucketwire.recipes import csv_to_dynamodb

load_sales = csv_to_dynamodb(
    name="load_sales",
    prefix="sales/",
    table="sales",
    partition_key="shop",
    sort_key="sale",
    columns={
        "day": "date",
        "item": "string",
        "quantity": "integer",
        "total": "decimal",
        "gift": "boolean",
    },
    receipts="loaded/",
)
