"""The ledger: what each handler has done with each key."""
