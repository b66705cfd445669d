"""From a job to the bytes of its PDF: data, template, pages, PDF, finishing steps.

Workers import this package, so nothing in it may import Airflow.
"""
