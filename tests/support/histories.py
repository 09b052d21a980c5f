"""Gives a running server an access history that would take days to come about."""

from datetime import UTC, datetime

import pytest

from catalog.sharing.accesses import Access
from catalog.store.store import Store

_USUAL = {"user_name": "maria", "query_text": "SELECT 1", "client_address": "10.0.0.1", "policy_version": 1}


@pytest.fixture
def add_accesses(server):
    """Takes a share's name, and rows with `ts` and any other fields of an `Access`. It returns the share's id.

    The rows are removed afterwards, since later tests of the shared server would find them.
    """
    share_ids = set()

    def add(share_name, rows):
        with store.write(keeps_generation=True) as catalog:
            [share] = catalog.shares.named(share_name)
            own = {"owner_id": share.owner_id, "share_id": share.id, "share_name": share.name}
            catalog.accesses.record([Access(**_USUAL | own | row) for row in rows])
        share_ids.add(share.id)
        return share.id

    with Store(server.data_dir / "catalog.sqlite") as store:
        yield add
        with store.write(keeps_generation=True) as catalog:
            for share_id in share_ids:
                catalog.accesses.prune(share_id, datetime(2999, 1, 1, tzinfo=UTC), 10**6)
