"""One small handler on each route."""
