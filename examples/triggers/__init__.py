"""A complete set, a schedule, service events, a queue and a change feed."""
