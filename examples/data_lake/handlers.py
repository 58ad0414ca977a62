"""Check each file of orders, and have Glue convert it."""

from bucketwire.recipes import glue, validate

ORDER = {
    "type": "object",
    "required": ["order_id", "placed_at", "total"],
    "properties": {
        "order_id": {"type": "string"},
        "placed_at": {"type": "string"},
        "total": {"type": "number", "minimum": 0},
        "items": {"type": "array"},
    },
}

check = validate(
    name="check", prefix="raw/", suffix=".json", schema=ORDER, to="valid/", quarantine="quarantine/"
)

convert = glue(name="convert", prefix="raw/", suffix=".json")
