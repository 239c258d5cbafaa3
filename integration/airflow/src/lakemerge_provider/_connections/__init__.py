"""A module for each kind of connection, which turns its fields into the variables that lakemerge reads.

Fields mean what they mean to Airflow's provider for that kind, so existing connections work.
"""
