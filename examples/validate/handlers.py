"""Check each file of orders, whether it is JSON or CSV."""

from bucketwire.recipes import validate

ORDER = {
    "type": "object",
    "required": ["order", "quantity", "price"],
    "properties": {
        "order": {"type": "string", "pattern": "^[0-9]{5}$"},
        "day": {"type": "string", "format": "date"},
        "quantity": {"type": "integer", "minimum": 1},
        "price": {"type": "number", "multipleOf": 0.01},
    },
}

check_orders = validate(
    name="check_orders",
    prefix="uploads/",
    schema=ORDER,
    to="valid/",
    quarantine="quarantine/",
)
