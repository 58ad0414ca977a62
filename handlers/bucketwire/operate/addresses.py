"""Reads `s3://bucket/key`, where a URL parser would cut the key at `?` or `#`."""

from bucketwire.operate.account import OperateError


def bucket_and_key(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    if not (uri.startswith("s3://") and bucket and key):
        raise OperateError(f"{uri!r} does not name an object. Write it as s3://bucket/key.")
    return bucket, key
