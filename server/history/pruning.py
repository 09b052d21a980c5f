"""Removes old history in many short transactions, so that no change to the catalog waits long for its turn."""

from collections.abc import Callable, Iterator
from datetime import datetime

from catalog.store.store import Catalog, Store

# Removing this many rows takes about 50 ms.
_STEP_ROWS = 1000
# A footprint takes a row for each of its columns with it.
_STEP_NAMES = 100


def prune_in_steps(store: Store, before: datetime) -> Iterator[None]:
    """Yields between transactions, where the caller may pause or stop."""

    def repeat(step: Callable[[Catalog], bool]) -> Iterator[None]:
        while True:
            with store.write(keeps_generation=True) as catalog:
                if not step(catalog):
                    return
            yield

    def of_share(share_id: str | None) -> Iterator[None]:
        yield from repeat(lambda catalog: catalog.history.prune(share_id, before, _STEP_ROWS))
        if share_id:
            yield from repeat(lambda catalog: catalog.accesses.prune(share_id, before, _STEP_ROWS))

    with store.read() as catalog:
        shares = catalog.history_shares.with_rows_before(before)
    for share_id in (None, *shares):
        yield from of_share(share_id)
        yield
    yield from repeat(lambda catalog: catalog.accesses.prune_names(before, _STEP_NAMES))
    with store.write(keeps_generation=True) as catalog:
        catalog.history_shares.prune()
        catalog.past.delete_before(before)
