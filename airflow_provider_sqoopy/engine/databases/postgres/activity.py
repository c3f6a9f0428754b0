"""What PostgreSQL says of another of this account's connections."""

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.databases.watchdog import Activity

IDENTITY = "SELECT pg_backend_pid(), (extract(epoch FROM pg_postmaster_start_time()) * 1000)::int8"
_ACTIVITY = "SELECT state, wait_event_type, wait_event FROM pg_stat_activity WHERE pid = {}"


def activity(session: Session, number: int) -> Activity:
    for state, waits_for, event in session.fetch(sql(_ACTIVITY, Value.of(number))):
        return Activity(f"it reports {f'{state}: {event}' if event else state!r}", waits_for == "Client")
    return Activity("it no longer has the connection", is_stuck=True)
