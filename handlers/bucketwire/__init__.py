"""React to S3 uploads."""
