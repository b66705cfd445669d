"""The sensor on the outbox."""
