"""The recipe that loads CSV into DynamoDB."""
