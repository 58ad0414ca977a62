"""Launch a Matillion job for each file that arrives."""

from bucketwire.recipes import matillion

load = matillion(
    name="load",
    prefix="incoming/",
    suffix=".csv",
    group="Finance",
    project="Sales",
    environment="Production",
    job="Load orders",
    variables={"target_table": "orders"},
)
