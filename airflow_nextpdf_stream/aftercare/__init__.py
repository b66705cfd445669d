"""What is done with a run's documents once they are published."""
