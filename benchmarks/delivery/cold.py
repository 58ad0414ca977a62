"""One cold start: prints the seconds from the first import until the first object is done."""

import json
import sys
import time
from importlib import import_module

event = json.load(sys.stdin)
began = time.perf_counter()
canned = import_module("benchmarks.delivery.canned")
canned.CannedAws()
reply = import_module(f"benchmarks.delivery.{sys.argv[1]}").handler(event, canned.Context())
assert reply == {"batchItemFailures": []}
print(time.perf_counter() - began, file=sys.stderr)
