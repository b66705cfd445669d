"""The ledger: checkpoints, marks, intents, dead letters and the outbox. Its rules are written once, in SQL."""
