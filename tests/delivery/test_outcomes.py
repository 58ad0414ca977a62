"""The outcome table, row by row."""

import json
import os
from dataclasses import replace

import pytest

from bucketwire import ConfigError, Defer, Reject, on_object, parse_event
from bucketwire.events.samples import ENVELOPES
from bucketwire.testing import LambdaContext, envelope, object_event, queue_batch
from tests.faults import at_each_interruption, crashes_after, recording, refusing


def reader(seen, **options):
    @on_object(**options)
    def read(obj):
        seen.append(obj.read() if obj.event.kind == "created" else obj.event.kind)

    return read


def raiser(error, calls=None, **options):
    @on_object(**options)
    def read(obj):
        (calls if calls is not None else []).append(obj.event_id)
        raise error

    return read


@pytest.mark.parametrize("via", ENVELOPES)
def test_a_change_is_processed_once_on_every_route(local_bucket, via):
    seen = []
    event = local_bucket.upload("dt=1/a b+c é%2F.txt", "one")
    assert local_bucket.deliver(reader(seen), event, event, via=via) == ["processed", "duplicate"]
    assert seen == [b"one"]


def test_a_new_event_costs_three_calls_and_a_duplicate_one(local_bucket):
    handler, payload = reader([]), envelope(local_bucket.upload("a", "1"))
    with recording() as calls:
        handler(payload, LambdaContext())
    assert calls == ["PutItem", "GetObject", "PutItem"]
    with recording() as calls:
        handler(payload, LambdaContext())
    assert calls == ["PutItem"]
    overwrite = envelope(local_bucket.upload("a", "2"))
    with recording() as calls:
        handler(overwrite, LambdaContext())
    assert calls == ["PutItem", "GetObject", "PutItem"]


def test_uploading_the_same_bytes_again_is_a_new_change(local_bucket):
    first, second = local_bucket.upload("a", "same"), local_bucket.upload("a", "same")
    assert local_bucket.deliver(reader([]), first, second) == ["processed", "processed"]


def test_late_create_after_delete_is_stale(local_bucket):
    created, removed = local_bucket.upload("a", "1"), local_bucket.remove("a")
    handler = reader([], kinds=("created", "removed"))
    assert local_bucket.deliver(handler, removed, created) == ["processed", "stale"]


def test_sequencers_compare_as_numbers_in_any_case_and_width(local_bucket):
    event = local_bucket.upload("a", "1")
    events = [replace(event, sequencer=text) for text in ("ff", "0100", "00FF", "100")]
    outcomes = local_bucket.deliver(reader([]), *events)
    assert outcomes == ["processed", "processed", "stale", "duplicate"]


def test_on_equal_sequencers_the_removal_wins(local_bucket):
    created = local_bucket.upload("a", "1")
    removed = object_event("a", kind="removed", sequencer=created.sequencer)
    handler = reader([], kinds=("created", "removed"))
    outcomes = local_bucket.deliver(handler, created, removed, created)
    assert outcomes == ["processed", "processed", "stale"]


def test_a_leased_key_is_busy_for_its_own_change_and_a_newer_one(local_bucket):
    older, event = local_bucket.upload("a", "0"), local_bucket.upload("a", "1")
    meanwhile = []

    @on_object
    def read(obj):
        newer = local_bucket.upload("a", "2")
        meanwhile.extend(local_bucket.deliver(reader([]), event, newer, older))

    assert local_bucket.deliver(read, event) == ["processed"]
    assert meanwhile == ["busy", "busy", "stale"]


def test_an_object_replaced_or_deleted_before_the_read_is_done_without_a_letter(local_bucket):
    replaced, deleted = local_bucket.upload("a", "1"), local_bucket.upload("b", "1")
    local_bucket.upload("a", "2")
    local_bucket.remove("b")
    outcomes = local_bucket.deliver(reader([]), replaced, deleted, replaced)
    assert outcomes == ["superseded", "gone", "duplicate"]
    assert local_bucket.dead_letters() == []


def test_a_superseded_object_is_dead_lettered_by_option(local_bucket):
    event = local_bucket.upload("a", "1")
    local_bucket.upload("a", "2")
    assert local_bucket.deliver(reader([], dead_letter_superseded=True), event) == ["superseded"]
    assert [letter["outcome"] for letter in local_bucket.dead_letters()] == ["superseded"]


def test_a_library_that_wraps_the_read_error_does_not_hide_the_overwrite(local_bucket):
    @on_object
    def wraps(obj):
        try:
            obj.read()
        except Exception:
            raise Reject("not an image") from None

    event = local_bucket.upload("a", "1")
    local_bucket.upload("a", "2")
    assert local_bucket.deliver(wraps, event) == ["superseded"]


def test_other_keys_kinds_folders_and_test_events_are_ignored_without_a_call(local_bucket):
    handler = reader([], prefix="in/", suffix=(".csv", "/"))
    events = [
        object_event("out/a.csv"),
        object_event("in/a.CSV"),
        object_event("in/folder/", size=0),
        object_event("in/a.csv", kind="removed"),
    ]
    with recording() as calls:
        assert local_bucket.deliver(handler, *events) == ["ignored"] * 4
        assert local_bucket.invoke(handler, queue_batch([{"Event": "s3:TestEvent"}])) == ["ignored"]
    assert calls == []


def test_running_out_of_time_uses_no_attempt(local_bucket):
    handler, event = reader([], max_attempts=1), local_bucket.upload("a", "1")
    assert local_bucket.deliver(handler, event, timeout=0.5) == ["deferred"]
    assert local_bucket.deliver(handler, event) == ["processed"]


def test_defer_uses_no_attempt(local_bucket):
    handler, event = raiser(Defer("wait"), max_attempts=1), local_bucket.upload("a")
    assert local_bucket.deliver(handler, event, event, event) == ["deferred"] * 3
    assert local_bucket.dead_letters() == []


def test_a_failing_function_is_dead_lettered_after_five_attempts_with_one_event_id(local_bucket):
    calls, event = [], local_bucket.upload("a b", "1")
    handler = raiser(ValueError("bad row"), calls)
    for via in ("direct", "queue", "fan_out", "event_bridge", "retry_queue"):
        assert local_bucket.dead_letters() == []
        assert local_bucket.deliver(handler, event, via=via) == ["failed"]
    assert local_bucket.deliver(handler, event) == ["duplicate"]
    assert len(calls) == 5
    assert len(set(calls)) == 1
    (letter,) = local_bucket.dead_letters()
    assert (letter["reason"], letter["attempts"]) == ("ValueError: bad row", 5)
    assert parse_event(letter) == [event]


def test_a_newer_change_starts_with_no_attempts_used(local_bucket):
    handler = raiser(ValueError(), max_attempts=2)
    local_bucket.deliver(handler, local_bucket.upload("a", "1"))
    local_bucket.deliver(handler, local_bucket.upload("a", "2"))
    assert local_bucket.dead_letters() == []


def test_crashes_use_attempts_too(local_bucket):
    seen, event = [], local_bucket.upload("a", "1")
    handler = reader(seen, max_attempts=2)
    for calls_to_claim in (1, 2):
        assert crashes_after(calls_to_claim, lambda: local_bucket.deliver(handler, event))
    assert local_bucket.deliver(handler, event) == ["failed"]
    assert seen == []
    assert "timed out, ran out of memory" in local_bucket.dead_letters()[0]["reason"]


def test_reject_dead_letters_at_once(local_bucket):
    event = local_bucket.upload("a")
    assert local_bucket.deliver(raiser(Reject("no")), event, event) == ["rejected", "duplicate"]
    assert [letter["reason"] for letter in local_bucket.dead_letters()] == ["no"]


def test_a_message_that_is_no_s3_event_is_dead_lettered_whole(local_bucket):
    assert local_bucket.invoke(reader([]), queue_batch(["{not json"])) == ["rejected"]
    (letter,) = local_bucket.dead_letters()
    assert letter["event"] == "{not json"
    assert "Expected JSON" in letter["reason"]


def test_a_message_stays_until_its_letter_is_sent(local_bucket):
    handler, payload = raiser(Reject("no")), envelope(local_bucket.upload("a"))
    with refusing("SendMessage", "ServiceUnavailable"):
        assert len(handler(payload, None)["batchItemFailures"]) == 1
    assert handler(payload, None) == {"batchItemFailures": []}
    assert len(local_bucket.dead_letters()) == 1


@pytest.mark.parametrize("error", [Reject("no"), ValueError("no")])
def test_without_a_dead_letter_queue_the_message_is_never_let_go(local_bucket, error):
    del os.environ["BUCKETWIRE_DEAD_LETTER_QUEUE_URL"]
    payload = envelope(local_bucket.upload("a"))
    for _ in range(3):
        assert len(raiser(error, max_attempts=1)(payload, None)["batchItemFailures"]) == 1
    assert local_bucket.invoke(reader([], max_attempts=1), payload) == ["processed"]


def test_a_letter_sent_back_revives_its_change_once(local_bucket):
    event = local_bucket.upload("a", "1")
    broken = raiser(Reject("bug"))
    local_bucket.deliver(broken, event)
    first = queue_batch([json.dumps(local_bucket.dead_letters()[0])])
    assert local_bucket.invoke(broken, first) == ["rejected"]
    assert local_bucket.invoke(reader([]), first) == ["duplicate"]
    second = queue_batch([local_bucket.dead_letters()[1]] * 2)
    assert local_bucket.invoke(reader([]), second) == ["processed", "duplicate"]


def test_a_letter_for_a_replaced_change_is_stale(local_bucket):
    local_bucket.deliver(raiser(Reject("bug")), local_bucket.upload("a", "1"))
    local_bucket.deliver(reader([]), local_bucket.upload("a", "2"))
    assert local_bucket.invoke(reader([]), queue_batch(local_bucket.dead_letters())) == ["stale"]


def test_a_rejection_is_kept_wherever_the_run_is_interrupted():
    def prepare(bucket):
        event = bucket.upload("a")
        return lambda: bucket.deliver(raiser(Reject("no")), event)

    def check(bucket):
        assert {letter["subject"] for letter in bucket.dead_letters()} == {"s3://local-bucket/a"}

    assert at_each_interruption(prepare, check) == 3


def test_handlers_keep_separate_ledgers_by_name(local_bucket):
    event = local_bucket.upload("a")
    outcomes = [reader([], name=name).deliver(event) for name in ("one", "two", "one")]
    assert outcomes == ["processed", "processed", "duplicate"]


def test_in_lambda_a_ledger_is_required(local_bucket):
    event = local_bucket.upload("a")
    os.environ.update(AWS_LAMBDA_FUNCTION_NAME="f", BUCKETWIRE_LEDGER_TABLE="absent")
    with pytest.raises(ConfigError, match="'absent' does not exist"):
        reader([])(envelope(event), None)
    del os.environ["BUCKETWIRE_LEDGER_TABLE"]
    with pytest.raises(ConfigError, match="BUCKETWIRE_LEDGER_TABLE is not set"):
        reader([])(envelope(event), None)
