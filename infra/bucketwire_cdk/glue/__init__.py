"""The job that goes with the `glue` recipe. Its script runs on Spark, and is never imported."""
