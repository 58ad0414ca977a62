import gzip
import io
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from bucketwire import ConfigError, Keys, SetAside, on_records
from bucketwire.testing import LambdaContext, envelope
from tests.faults import at_each_interruption, intercepting, recording


def table(rows, width=0):
    return "n,pad\n" + "".join(f"{n},{'x' * width}\n" for n in range(rows))


def collector(batches, **options):
    @on_records(**options)
    def load(records, obj):
        batches.append(records)

    return load


def numbers(batches):
    return [int(record["n"]) for batch in batches for record in batch]


def gets(seen):
    def note(operation, parameters, call):
        if operation == "GetObject":
            seen.append(parameters)
        return call()

    return intercepting(note)


def test_records_come_in_batches_with_a_checkpoint_between(local_bucket):
    batches, event = [], local_bucket.upload("in/A.CSV", table(5))
    with recording() as calls:
        assert local_bucket.deliver(collector(batches, batch_size=2), event) == ["processed"]
    assert [numbers([batch]) for batch in batches] == [[0, 1], [2, 3], [4]]
    assert [place.line for place in batches[1].places] == [4, 5]
    assert calls == ["PutItem", "GetObject", "PutItem", "PutItem", "PutItem"]


def test_empty_object_is_processed_without_a_call(local_bucket):
    batches = []
    assert local_bucket.deliver(collector(batches), local_bucket.upload("a.csv")) == ["processed"]
    assert batches == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_object_that_needs_twenty_invocations_finishes(local_bucket, pack):
    class Context(LambdaContext):
        left = 60_000

        def get_remaining_time_in_millis(self):
            return self.left

    batches, requests = [], []

    @on_records(batch_size=10, max_attempts=1)
    def load(records, obj):
        batches.append(records)
        context.left -= 20_000

    data = pack(table(395, width=1000).encode())
    payload = envelope(local_bucket.upload("a.csv", data), via="queue")
    handed_back = []
    with gets(requests):
        for _ in range(20):
            context = Context()
            handed_back.append(len(load(payload, context)["batchItemFailures"]))
    assert handed_back == [1] * 19 + [0]
    assert numbers(batches) == list(range(395))
    assert local_bucket.dead_letters() == []
    assert all("IfMatch" in request for request in requests)
    last_start = int(requests[-1].get("Range", "bytes=0-")[6:-1])
    assert last_start > 300_000 if pack is bytes else last_start == 0


def test_crash_at_any_call_repeats_at_most_one_batch_under_the_same_ids():
    batches = []

    def prepare(bucket):
        batches.clear()
        handler = collector(batches, prefix="in/", batch_size=3, on_error=SetAside("bad/"))
        event = bucket.upload("in/a.csv", table(4) + "oops\n4,\n5,\n")
        return lambda: bucket.deliver(handler, event)

    def check(bucket):
        by_id = {id_: int(r["n"]) for b in batches for id_, r in zip(b.ids, b, strict=True)}
        assert list(by_id.values()) == list(range(6))
        assert len(batches) <= 4
        assert len(bucket.keys("bad/")) == 1

    assert at_each_interruption(prepare, check) == 6


@pytest.mark.parametrize(("rows", "batches"), [(0, []), (2, [2]), (3, [2, 1])])
def test_before_and_after_frame_the_batches_however_many(local_bucket, rows, batches):
    calls = []
    handler = collector(calls, batch_size=2, before=calls.append, after=calls.append)
    local_bucket.deliver(handler, local_bucket.upload("a.csv", table(rows)))
    first, *between, last = calls
    assert (first.key, list(map(len, between)), last.key) == ("a.csv", batches, "a.csv")


def test_failed_batch_is_retried_without_those_before_it(local_bucket):
    batches, failing = [], {2, 4}

    @on_records(batch_size=2, max_attempts=2)
    def load(records, obj):
        if (first := int(records[0]["n"])) in failing:
            failing.remove(first)
            raise OSError("the sink is down")
        batches.append(records)

    event = local_bucket.upload("a.csv", table(5))
    outcomes = [local_bucket.deliver(load, event)[0] for _ in range(3)]
    assert outcomes == ["failed", "failed", "processed"]
    assert numbers(batches) == list(range(5))


def test_overwrite_in_mid_object_is_dead_lettered_and_the_new_object_starts_clean(local_bucket):
    batches = []

    @on_records(batch_size=2)
    def load(records, obj):
        batches.append(records)
        if len(batches) == 2:
            raise OSError

    old = local_bucket.upload("a.csv", table(5))
    assert local_bucket.deliver(load, old) == ["failed"]
    new = local_bucket.upload("a.csv", table(3))
    assert local_bucket.deliver(load, old, new) == ["superseded", "processed"]
    assert numbers(batches[2:]) == [0, 1, 2]
    assert not set(batches[0].ids) & set(batches[2].ids)
    (letter,) = local_bucket.dead_letters()
    assert "Part of it had already been handled" in letter["reason"]


def test_bad_record_rejects_the_object_by_default(local_bucket):
    event = local_bucket.upload("a.csv", table(2) + "1,2,3\n")
    assert local_bucket.deliver(collector([]), event) == ["rejected"]
    (letter,) = local_bucket.dead_letters()
    assert letter["reason"].startswith(f"s3://{local_bucket.name}/a.csv line 4: 3 fields")


def test_bad_records_are_kept_with_those_that_the_function_rejects(local_bucket):
    batches = []

    @on_records(prefix="in/", on_error=SetAside("bad/"))
    def load(records, obj):
        batches.append(records)
        records.reject(0, "too small")

    event = local_bucket.upload("in/a.csv", b"n,v\n0,a\n1,2,3\n2,\xff\n3,b\n")
    assert local_bucket.deliver(load, event) == ["processed"]
    assert numbers(batches) == [0, 3]
    assert load.writes == (Keys("bad/", ".jsonl"),)
    (key,) = local_bucket.keys("bad/a.csv/")
    kept = [json.loads(line) for line in local_bucket.read(key).splitlines()]
    assert [(e["line"], e["reason"][:9], e.get("raw") or e["raw_base64"]) for e in kept] == [
        (2, "too small", '{"n":"0","v":"a"}'),
        (3, "3 fields,", "1,2,3"),
        (4, "byte 0xff", "Miz/"),
    ]


def test_records_and_bad_records_are_counted(local_bucket, capsys):
    handler = collector([], prefix="in/", batch_size=2, on_error=SetAside("bad/"))
    handler(envelope(local_bucket.upload("in/a.jsonl", "{}\nx\ny\nz\n{}")), LambdaContext())
    log, metrics = map(json.loads, capsys.readouterr().out.splitlines())
    assert (log["records"], log["bad_records"]) == (2, 3)
    assert (metrics["records"], metrics["bad_records"]) == ([2], [3])


def test_bad_records_of_the_longest_key_are_kept(local_bucket):
    handler = collector([], prefix="in/", on_error=SetAside("bad/"))
    event = local_bucket.upload(f"in/{'é' * 507}.jsonl", "oops")
    assert local_bucket.deliver(handler, event) == ["processed"]
    assert [len(key.encode()) <= 1024 for key in local_bucket.keys("bad/")] == [True]


def test_object_over_the_limit_is_dead_lettered_without_a_download(local_bucket):
    event = local_bucket.upload("a.log", "x" * 11)
    with recording() as calls:
        assert local_bucket.deliver(collector([], max_object_size=10), event) == ["rejected"]
    assert "GetObject" not in calls
    assert "max_object_size" in local_bucket.dead_letters()[0]["reason"]


def test_format_goes_by_key_pattern_and_metadata_names_the_object(local_bucket):
    batches = []
    parquet.write_table(pa.table({"n": [1]}), file := io.BytesIO())
    handler = collector(batches, format={"t/*": "parquet", "*": "lines"}, add_s3_metadata=True)
    local_bucket.deliver(
        handler, local_bucket.upload("t/a", file.getvalue()), local_bucket.upload("a b", "x")
    )
    assert [record for (record,) in batches] == [
        {"n": 1, "__s3_bucket": local_bucket.name, "__s3_key": "t/a"},
        {"value": "x", "__s3_bucket": local_bucket.name, "__s3_key": "a b"},
    ]


@pytest.mark.parametrize(
    ("options", "requires"),
    [
        ({}, ()),
        ({"format": {"*.pq": "parquet"}}, ("pyarrow",)),
        ({"suffix": [".csv", ".parquet"], "requires": "x"}, ("x", "pyarrow")),
    ],
)
def test_pyarrow_is_required_only_for_parquet(options, requires):
    assert collector([], **options).requires == requires


@pytest.mark.parametrize(
    "options",
    [
        {"format": "yaml"},
        {"batch_size": 0},
        {"on_error": "skip"},
        {"kinds": "removed"},
        {"max_depth": 0},
    ],
)
def test_option_that_cannot_work_is_refused_at_declaration(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        collector([], **options)
