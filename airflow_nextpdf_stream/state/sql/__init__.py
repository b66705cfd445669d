"""The ledger's rules, written once as SQL, and the databases that run them."""
