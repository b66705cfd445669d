"""Invoices and statements as checked values: their sums and their payment codes."""
