"""Gives a running server an access history that would take days to come about."""

from catalog.sharing.accesses import Access
from catalog.store.store import Store

_USUAL = {"user_name": "maria", "query_text": "SELECT 1", "client_address": "10.0.0.1", "policy_version": 1}


def add_accesses(server, share_name, rows):
    """Each row has `ts`, and any other fields of an `Access`. Returns the share's id."""
    with Store(server.data_dir / "catalog.sqlite") as store, store.write(keeps_generation=True) as catalog:
        [share] = catalog.shares.named(share_name)
        own = {"owner_id": share.owner_id, "share_id": share.id, "share_name": share.name}
        catalog.accesses.record([Access(**_USUAL | own | row) for row in rows])
    return share.id
