"""Events: their model, and the envelopes that carry them."""
