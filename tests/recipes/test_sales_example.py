import json

from bucketwire.needs import Table
from examples.sales.handlers import fraud, warehouse
from tests.faults import at_each_interruption

SALES = (
    "sale_id,day,card,amount\n1,2026-12-01,a,640.00\n2,2026-12-01,a,480.50\n3,2026-12-01,b,1000\n"
)


def test_both_handlers_reach_the_right_result_however_they_are_interrupted():
    def prepare(bucket):
        bucket.provide(warehouse)
        upload = bucket.upload("sales/day.csv", SALES)
        return lambda: [bucket.deliver(handler, upload) for handler in (warehouse, fraud)]

    def check(bucket):
        table = Table("sales")
        assert table.client.scan(TableName=table.address)["Count"] == 3
        assert json.loads(bucket.read("fraud/day.csv.json")) == {"a": "1120.50"}

    assert at_each_interruption(prepare, check) > 6


def test_an_amount_that_is_no_number_is_named_with_its_line(local_bucket):
    local_bucket.deliver(fraud, local_bucket.upload("sales/day.csv", SALES + "4,2026-12-01,b,n/a"))
    assert "line 5: 'n/a' is no amount" in local_bucket.dead_letters()[0]["reason"]
