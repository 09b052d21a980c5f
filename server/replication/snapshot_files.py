"""Where a share's data comes from. This is all that the query layer needs to know of replicas."""

from collections.abc import Callable

from catalog.records import ShareSummary
from catalog.store.store import Catalog
from server.ipc.values import Mount


class SnapshotFiles:
    """The primary's source, whose files are always there. A replica's is a SnapshotCache."""

    version = 0
    """It increases whenever `choose` may give another answer though the catalog has not changed."""

    def start(self, on_catalog_change: Callable[[], None]) -> None:
        """Begins the work in the background, if there is any."""

    def choose(self, catalog: Catalog, share: ShareSummary) -> str | None:
        """Returns the name of the snapshot file that serves the share, or None for the live database."""
        return share.snapshot_file

    def require(self, mount: Mount, check_running: Callable[[], None]) -> None:
        """Returns once the mount's snapshot file is on this machine."""
