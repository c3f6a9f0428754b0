"""One sqoopy writer at a time in a table's catalog.

Some catalogs check a request and then apply it, with nothing to keep another out in between. SeaweedFS's
does so for both creation and commits, and tells each of the racing writers that it has won.
"""

import logging
import random
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.storage.base import Entry, Location
from airflow_provider_sqoopy.engine.tables.bookkeeping import HOME

log = logging.getLogger(__name__)

LEASE_SECONDS = 300
"""A claim this old is a killed writer's: the requests of a turn have timed out by then."""

_LONGEST_PAUSE_SECONDS = 3.0
_QUIET_TRIES = 8


@contextmanager
def turn(root: Location, control: Control) -> Iterator[None]:
    """Each writer leaves a claim and then looks for others, so of two at once at least one sees the other."""
    for tries in count(1):
        claim = root / HOME / "turns" / uuid.uuid4().hex
        try:
            with claim.store.open_write(claim.path) as file:
                file.write(b"claimed\n")
            if not (rivals := _rivals(claim)):
                yield
                return
        finally:
            with suppress(OSError):  # The commit may be made, and the claim will lapse.
                claim.store.delete(claim.path)
        if tries == _QUIET_TRIES:
            log.info("Waiting for the writer of %s, or %d s if it was killed.", rivals[0].path, LEASE_SECONDS)
        control.sleep(random.uniform(0, min(0.02 * tries**2, _LONGEST_PAUSE_SECONDS)))


def _rivals(claim: Location) -> list[Entry]:
    """The other claims that still hold. Ages go by the store's clock, since workers' clocks may differ."""
    claims = {entry.name: entry for entry in claim.store.children(claim.parent.path)}
    if not (own := claims.pop(claim.name, None)):
        raise TransientError(f"The store does not list {claim}, which was just written. Check the store.")
    lapsed = [entry for entry in claims.values() if own.modified - entry.modified >= LEASE_SECONDS]
    for entry in lapsed:
        claim.store.delete(entry.path)
    return [entry for entry in claims.values() if entry not in lapsed]
