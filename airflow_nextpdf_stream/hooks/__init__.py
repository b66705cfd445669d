"""Airflow's connections and configuration, turned into state stores, cloud clients, rows and webhooks."""
