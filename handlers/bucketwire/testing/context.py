"""A stand-in for the context that Lambda passes."""

import time
import uuid

from bucketwire.events.samples import ACCOUNT, REGION


class LambdaContext:
    """Its time runs from when it is made."""

    function_name = "local"
    function_version = "$LATEST"
    invoked_function_arn = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:local"
    memory_limit_in_mb = 1024
    log_group_name = "/aws/lambda/local"
    log_stream_name = "local"

    def __init__(self, timeout: float = 900) -> None:
        self.aws_request_id = str(uuid.uuid4())
        self._end = time.monotonic() + timeout

    def get_remaining_time_in_millis(self) -> int:
        return max(int((self._end - time.monotonic()) * 1000), 0)
