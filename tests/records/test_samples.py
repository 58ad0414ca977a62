import gzip
import json

import pytest

from bucketwire.errors import DecodeError


def test_csv_spectrum_gives_its_stated_records(samples, read):
    files = sorted((samples / "csv-spectrum/csvs").iterdir())
    assert len(files) == 11
    for file in files:
        expected = json.loads((samples / f"csv-spectrum/json/{file.stem}.json").read_bytes())
        assert read(file.read_bytes(), filename=file.name) == expected, file.name


def test_every_valid_json_text_is_read_alone_in_a_row_and_in_an_array(samples, read):
    texts = [file.read_bytes() for file in sorted((samples / "json-valid").iterdir())]
    values = list(map(json.loads, texts))
    assert len(texts) == 95
    for text, value in zip(texts, values, strict=True):
        assert repr(read(text, "json")) == repr([value])
        if isinstance(value, list):
            assert read(text, "json-array") == value
    assert read(b"\n".join(texts), "json-lines") == values
    assert read(b"[%s]" % b",".join(texts), "json-array") == values


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("alb.log.gz", {}, 2),
        ("cloudfront.log.gz", {}, 4),
        ("vpc-flow.log.gz", {}, 4),
        ("s3-access.log", {}, 6),
        ("multi-member.gz", {"format": "lines"}, 16),
        ("not-utf8.log", {"encoding": "gbk"}, 2),
    ],
)
def test_text_logs_give_their_lines(samples, read, name, options, count):
    data = (samples / "logs" / name).read_bytes()
    text = gzip.decompress(data) if name.endswith(".gz") else data
    lines = read(data, filename=name, **options)
    assert len(lines) == count
    assert lines == text.decode(options.get("encoding", "utf-8")).splitlines()


@pytest.mark.parametrize(
    ("name", "options", "count", "field"),
    [
        ("cloudtrail-pretty.json.gz", {"records_at": "Records"}, 2, "eventSource"),
        ("config-history.json", {"records_at": "configurationItems"}, 2, "relationships"),
        ("waf.log.gz", {"format": "json-lines"}, 1, "webaclId"),
        ("api-gateway.jsonl.gz", {}, 20, "api_id"),
        ("firehose-concatenated.json", {}, 2, "logEvents"),
    ],
)
def test_json_logs_give_their_records(samples, read, name, options, count, field):
    records = read((samples / "logs" / name).read_bytes(), filename=name, **options)
    assert [field in record for record in records] == [True] * count


def test_log_in_another_encoding_names_the_option(samples, read):
    with pytest.raises(DecodeError, match=r"f line 1: .*encoding="):
        read((samples / "logs/not-utf8.log").read_bytes(), "lines")
