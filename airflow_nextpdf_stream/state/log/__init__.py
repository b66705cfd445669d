"""The ledger as a log of numbered records, which each machine replays through the SQL rules."""
