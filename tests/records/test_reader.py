import gzip
import io
import json

import pytest

from bucketwire.errors import ConfigError, DecodeError
from bucketwire.records import read_records

ITEMS = [json.dumps({"n": n, "é": [{"n": n}]}, ensure_ascii=False) for n in range(9)]
ARRAY = f"[{','.join(ITEMS[:4])},\n1e999,{','.join(ITEMS[4:])}]"
FILES = {
    "a.csv": ("\ufeffsep=;\nn;é\n" + '1;"a\r\nb"\r\n\n2;\ufeffc\nbad\n' * 4, {}),
    "a.log": ("\ufeffé\r\n\n" * 5, {}),
    "a.jsonl": ("\n".join([*ITEMS[:3], "{oops", "[\n1]", *ITEMS[3:]]), {}),
    "firehose.json": ("".join(ITEMS), {}),
    "a.json": (ARRAY, {}),
    "trail.json": (f'{{"a":{{"r":{ARRAY},"z":1}},"y":[2]}}\n' * 2, {"records_at": "a.r"}),
    "a.xml": ("<r>" + "".join(f"<i>é{n}</i>" for n in range(9)) + "</r>", {}),
}


class Counting(io.BytesIO):
    served = 0

    def read(self, size):
        self.served += len(chunk := super().read(size))
        return chunk


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("kind", "pack", "encoding"),
    [
        (io.BytesIO, bytes, "utf-8"),
        (Pipe, bytes, "utf-8"),
        (io.BytesIO, gzip.compress, "utf-8"),
        (io.BytesIO, bytes, "utf-16-le"),
    ],
    ids=["plain", "pipe", "gzip", "utf-16"],
)
def test_resuming_after_every_batch_changes_nothing(chunked, name, kind, pack, encoding):
    text, options = FILES[name]

    def batches(start, bad):
        file = kind(pack(text.encode(encoding)))
        return read_records(
            file, filename=name, start=start, on_error=bad.append, encoding=encoding, **options
        ).batches(2)

    straight_bad, resumed_bad, resumed, start = [], [], [], None
    straight = [(batch, batch.places, batch.ids) for batch in batches(None, straight_bad)]
    while (batch := next(batches(start, resumed_bad), None)) is not None:
        resumed.append((batch, batch.places, batch.ids))
        if (start := json.loads(json.dumps(batch.position))) is None:
            break
    assert len(straight) >= 5
    assert (resumed, resumed_bad) == (straight, straight_bad)


@pytest.mark.parametrize(
    ("format", "head", "row", "tail"),
    [
        ("csv", b"a,b\n", b"1,%s\n", b""),
        ("lines", b"", b"%s\n", b""),
        ("json-lines", b"", b'{"a":"%s"}', b""),
        ("json-array", b"[", b'{"a":"%s"},', b"{}]"),
    ],
)
def test_resuming_a_plain_file_skips_the_bytes_already_read(format, head, row, tail):
    data = head + row % (b"x" * 500) * 2000 + tail
    position = next(read_records(io.BytesIO(data), format).batches(1900)).position
    assert len(list(read_records(file := Counting(data), format, start=position))) in (100, 101)
    assert file.served < len(data) / 5


def test_position_of_version_one_still_opens():
    position = {
        "version": 1, "format": "csv", "options": 3909960468, "index": 2, "skip": 1, "seek": True,
        "offset": 8, "line": 3, "state": [";", False, ["a", "b"]],
    }  # fmt: skip
    file = io.BytesIO(b"a;b\n1;2\n3;4\n5;6\n")
    [(place, record)] = read_records(file, "csv", start=position).with_places()
    assert (place.index, place.line, record) == (2, 4, {"a": "5", "b": "6"})
    with pytest.raises(ConfigError, match="version 2"):
        read_records(file, "csv", start={**position, "version": 2})


def test_position_from_other_options_starts_over():
    data = "a\nb\né\n".encode("cp1252")
    start = next(read_records(io.BytesIO(data), "lines").batches(2)).position
    again = read_records(io.BytesIO(data), "lines", start=start, encoding="cp1252")
    assert list(again) == ["a", "b", "é"]


def test_position_stays_small_under_a_very_wide_header():
    data = (",".join(f"column {n}" for n in range(5000)) + "\n").encode() * 4
    position = next(read_records(io.BytesIO(data), "csv").batches(2)).position
    assert len(json.dumps(position)) < 200
    assert len(list(read_records(io.BytesIO(data), "csv", start=position))) == 1


@pytest.mark.parametrize(
    "format", ["csv", "json", "json-array", "json-lines", "lines", "text", "xml", "parquet"]
)
def test_empty_object_has_no_records(read, format):
    assert read(b"", format) == read(gzip.compress(b""), format) == []


def test_lines_keep_blanks_and_spaces_and_text_is_one_string(read):
    text = " a \r\n\nb\u2028\x0c\rc"
    assert read(text, "lines") == [" a ", "", "b\u2028\x0c", "c"]
    assert read(text, "text") == [text]


def test_line_that_is_not_utf8_is_set_aside(sift):
    assert sift(b"a\n\xff\nb\n", "lines") == (["a", "b"], [(2, b"\xff")])


def test_format_goes_by_pattern_then_extension_in_any_case(read):
    formats = {"raw/*": "text", "*.dat": "csv"}
    assert read("a\n1", formats, "s3://b/raw/x.dat") == ["a\n1"]
    assert read("a\n1", formats, "s3://b/X.DAT") == [{"a": "1"}]
    assert read("a\n1", formats, "s3://b/v1.2/X.CSV.GZ") == [{"a": "1"}]
    with pytest.raises(DecodeError, match=r"s3://b/a\.csv/data: .*format="):
        read("a\n1", formats, "s3://b/a.csv/data")


@pytest.mark.parametrize(
    ("name", "format"), [("a.tsv", "csv"), ("a.json", "json"), ("a.ndjson", "json-lines")]
)
def test_chosen_format_can_be_asked_for(name, format):
    assert read_records(io.BytesIO(), filename=name).format == format


def test_name_of_an_open_file_gives_the_format(tmp_path):
    (path := tmp_path / "a.csv").write_text("a\n1\n")
    with path.open("rb") as file:
        assert next(read_records(file)) == {"a": "1"}


def test_s3_metadata_is_added_and_wraps_what_is_no_object(read):
    where = {"__s3_bucket": "b", "__s3_key": "in/a.json"}
    records = read('[{"a":1},[2]]', filename="s3://b/in/a.json", add_s3_metadata=True)
    assert records == [{"a": 1, **where}, {"value": [2], **where}]


def test_caller_rejects_a_record_by_its_place():
    batch = next(read_records(io.BytesIO(b"a\n\n1\nx\n"), filename="f.csv").batches(9))
    with pytest.raises(DecodeError, match=r"^f\.csv line 4: no number$"):
        batch.reject(1, "no number")


@pytest.mark.parametrize(
    "options",
    [
        {"format": "yaml"},
        {"compression": "zip"},
        {"encoding": "rot13"},
        {"delimiter": ";;"},
        {"columns": "id"},
        {"on_error": "skip"},
        {"max_record_size": 0},
        {"max_depth": 10_000},
        {"add_s3_metadata": True},
        {"seperator": ";"},
    ],
)
def test_option_that_cannot_work_is_refused_by_name(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        read_records(io.BytesIO(), filename="a.csv", **options)
