"""How a builder's view names a share from one connection to the next: by its id, which no other share can take.

What is saved grants nothing. It only asks for a mount, which `authorize` decides as it does for any attachment.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import SavedShare
from policy.sql.quoting import fold
from server.ipc.values import SAVED_SHARE_PREFIX
from server.query.access.authorize import Attachment, url_proof
from server.query.access.mounts import Mounts

# Each one costs a lookup whenever access is worked out. One statement can read no more than this through views.
_MAX_MOUNTED = 100
# The front keeps what a view says of a share, so a made-up view must not be able to fill its memory.
_MAX_CHARS = 1024


def saved_share(mounts: Mounts, mount_name: str) -> SavedShare:
    mount, attachment = mounts.require(mount_name), mounts.attachments.get(fold(mount_name))
    if attachment is None or attachment.preview:
        message = f'a view cannot be saved over "{mount_name}", which reads the share as someone else'
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    proof = url_proof(attachment.token, mounts.principal.user.id) if attachment.token else attachment.url_proof
    suffix = hashlib.sha256(f"{attachment.share_id} {proof}".encode()).hexdigest()[:8]
    return SavedShare(f"{SAVED_SHARE_PREFIX}{mount.share_name}:{suffix}", attachment.share_id, proof)


def attach_saved(mounts: Mounts, shares: Sequence[SavedShare]) -> None:
    """The shares come from a database's file, so they may take only names that a user cannot give."""
    for share in shares:
        is_short = sum(map(len, astuple(share))) <= _MAX_CHARS
        if not (share.alias.startswith(SAVED_SHARE_PREFIX) and is_short and mounts.principal.is_builder):
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, "the view names no share")
        mounts.attachments.pop(fold(share.alias), None)
        mounts.attachments[fold(share.alias)] = Attachment(share.alias, share.share_id, None, url_proof=share.url_proof)
    for alias in saved_aliases(mounts)[:-_MAX_MOUNTED]:
        mounts.forget(alias)
    mounts.refresh(force=True)


def saved_aliases(mounts: Mounts) -> list[str]:
    """Returns the oldest first."""
    return [alias for alias in mounts.attachments if alias.startswith(SAVED_SHARE_PREFIX)]
