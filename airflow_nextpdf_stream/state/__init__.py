"""The ledger: checkpoints, marks, intents, dead letters and the outbox."""
