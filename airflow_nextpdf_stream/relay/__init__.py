"""Ships the outbox's events to a sink, at least once."""
