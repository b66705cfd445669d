"""What a template sees of a job's data: its fields, numbers, dates and truth, as people really export them."""
