"""Load each sales file, and look through it for fraud."""

import json
from collections import defaultdict
from decimal import Decimal, InvalidOperation

from bucketwire import Reject, S3Object, on_object
from bucketwire.recipes import csv_to_dynamodb

CARD_LIMIT = 1000

warehouse = csv_to_dynamodb(
    name="warehouse",
    prefix="sales/",
    suffix=".csv",
    table="sales",
    partition_key="sale_id",
    columns={"sale_id": "string", "day": "date", "card": "string", "amount": "decimal"},
)


@on_object(prefix="sales/", suffix=".csv", writes="fraud/")
def fraud(obj: S3Object) -> None:
    """List the cards that spent more than the limit in one file."""
    spent: dict[str, Decimal] = defaultdict(Decimal)
    for place, sale in obj.records(columns=["card", "amount"]).with_places():
        try:
            spent[sale["card"]] += Decimal(sale["amount"])
        except InvalidOperation:
            raise Reject(
                f"{obj.event.uri} line {place.line}: {sale['amount']!r} is no amount such as 19.90."
            ) from None
    suspects = {card: str(total) for card, total in spent.items() if total > CARD_LIMIT}
    obj.write(f"fraud/{obj.relative_key}.json", json.dumps(suspects))
