"""The ledger, and what can be read, audited and replayed from it."""
