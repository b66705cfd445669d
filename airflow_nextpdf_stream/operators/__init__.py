"""The tasks. Parsing a DAG imports these modules, so each imports the working parts only when it runs."""
