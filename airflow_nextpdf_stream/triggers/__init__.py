"""What the triggerer runs for a deferred sensor."""
