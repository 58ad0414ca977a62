"""The rows of CSV files as items in a DynamoDB table."""
