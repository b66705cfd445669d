"""From a job to the bytes of its PDF. Workers import this package, so nothing in it may import Airflow."""
