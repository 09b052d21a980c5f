"""Notes what one session's statements do on shares."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from catalog.errors import DuckshareError, SqlState
from catalog.records import now
from catalog.sharing.accesses import Access
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, TokenKind
from server.history.recorder import Recorder
from server.ipc.replies import CutShort, ShareUsed
from server.ipc.values import Mount
from server.query.access.mounts import Mounts

# This is enough to recognise any query by. Without a bound, one reader could fill the disk in minutes.
_MAX_TEXT_CHARS = 16 * 1024

# Matches, in folded text, a token, a share's URL, and the two forms of a connection string's password.
_SECRET = re.compile(r"dks_|md:_share/|password\s*=|://[^/\s:@]*:[^/\s@]+@")
_CREATE_SECRET = re.compile(r"create\s+(or\s+replace\s+)?((persistent|temporary|temp)\s+)?secret\b")
_NOT_PERMITTED = (SqlState.INSUFFICIENT_PRIVILEGE, SqlState.READ_ONLY_SQL_TRANSACTION)


@dataclass
class LoggedStatement:
    """One statement, from its start until its last row."""

    text: StatementText
    share_used: ShareUsed | None = None
    """It is set once an engine has said which share the statement reads."""
    access: Access | None = None
    row_count: int = 0
    was_redirected: bool = False

    def listening(self, on_message: Callable[[Any], object]) -> Callable[[Any], None]:
        """Wraps `on_message`, and takes the messages that are meant for the history out of an engine's reply."""

        def listen(message: object) -> None:
            if isinstance(message, ShareUsed):
                self.share_used = message
            elif isinstance(message, CutShort):
                self.row_count += message.row_count
            else:
                on_message(message)

        return listen


@dataclass(frozen=True)
class AccessLog:
    recorder: Recorder
    mounts: Mounts
    client_address: str

    @contextmanager
    def noting(self, logged: LoggedStatement, only_failures: bool = False) -> Iterator[None]:
        """Surrounds each stretch of a statement's work, and records it in the history if it concerns a share."""
        started_at, start, failure, principal = now(), time.perf_counter(), None, self.mounts.principal
        try:
            yield
        except DuckshareError as error:
            failure = error
            raise
        finally:
            used = logged.share_used or ShareUsed("", ())
            mount = self._mount(logged, failure) if failure or not only_failures else None
            if logged.access is None and mount and mount.share:
                logged.access = Access(
                    ts=started_at,
                    owner_id=mount.owner_id,
                    share_id=mount.share.share_id,
                    share_name=mount.share_name,
                    user_name=principal.user.name,
                    query_text=self._shown_text(logged, mount, failure)[:_MAX_TEXT_CHARS],
                    relations=used.relations,
                    client_address=self.client_address,
                    policy_version=mount.share.policy_version,
                    preview_as=mount.preview.name if mount.preview else None,
                    login_name=principal.login_name,
                    roles=principal.identity.roles,
                    attributes=dict(principal.identity.attributes),
                    clear_columns=used.clear_columns,
                    masked_columns=used.masked_columns,
                    is_catalog_query=used.is_catalog_query,
                )
            if access := logged.access:
                access.row_count = logged.row_count
                access.duration_ms += (time.perf_counter() - start) * 1000
                if failure:
                    access.outcome, access.sqlstate = _outcome(failure.sqlstate), failure.sqlstate
                    access.is_catalog_query &= access.outcome != "refused"
                self.recorder.record_access(access)

    @contextmanager
    def describing(self, logged: LoggedStatement) -> Iterator[None]:
        """Records a Describe if it fails, or if it reads rows, as it does to name the columns of a PIVOT."""
        with self.noting(logged, only_failures=True):
            yield
        if (used := logged.share_used) and (used.clear_columns or used.masked_columns):
            with self.noting(logged):
                pass

    def _mount(self, logged: LoggedStatement, failure: DuckshareError | None) -> Mount | None:
        if logged.share_used:
            return self.mounts.last_seen(logged.share_used.mount_name)
        # It was refused early, or its engine died. A builder's other mistakes may be about their own data.
        may_be_private = self.mounts.principal.is_builder and not logged.was_redirected
        if failure is None or (may_be_private and failure.sqlstate not in _NOT_PERMITTED):
            return None
        shares = filter(None, map(self.mounts.last_seen, self._names(logged)))
        # A refusal that a share causes names that share. Any other is about the builder's own files or transaction.
        return next((s for s in shares if not may_be_private or f'"{fold(s.name)}"' in fold(failure.message)), None)

    def _shown_text(self, logged: LoggedStatement, mount: Mount, failure: DuckshareError | None) -> str:
        """Returns the text for the share's owner: only the verb, if it failed early and may tell of others' data."""
        is_malformed = failure is not None and failure.sqlstate == SqlState.SYNTAX_ERROR
        if is_malformed or not logged.share_used:
            named = (self.mounts.last_seen(name) or self.mounts.find(name) for name in self._names(logged))
            reader = self.mounts.principal
            may_name_files = reader.is_builder and not logged.share_used and reader.user.id != mount.owner_id
            if may_name_files or any(other and other.owner_id != mount.owner_id for other in named):
                first = logged.text.tokens[0]
                return f"{first.value} …" if first.value.isalpha() and first.kind is TokenKind.WORD else "…"
        return without_secrets(logged.text, is_malformed)

    def _names(self, logged: LoggedStatement) -> list[str]:
        """Returns each word of the statement that may name a database, and the chosen database's name."""
        written = (token.value for token in logged.text.tokens if token.kind is not TokenKind.STRING)
        return list(dict.fromkeys((*written, self.mounts.current or "")))


def without_secrets(text: StatementText, is_malformed: bool) -> str:
    """Hides passwords, tokens and URLs. They can be pasted anywhere, and a mistyped CREATE USER passes for SQL."""
    folded = fold(text.text)
    if creation := _CREATE_SECRET.match(" ".join(fold(token.value) for token in text.tokens[:5])):
        return f"{creation[0].upper()} '…'"  # A value may lack its quotes, or stand anywhere.
    if not ("password" in folded or _SECRET.search(folded)):
        return text.text
    parts, hides_values = [], False
    for token, end_before in zip(text.tokens, (0, *(token.end for token in text.tokens)), strict=False):
        source = text.text[token.start : token.end]
        is_secret = bool(_SECRET.search(fold(source)))
        is_secret |= hides_values and token.kind in (TokenKind.STRING, TokenKind.QUOTED_NAME)
        parts.append(" " * (token.start > end_before) + ("'…'" if is_secret else source))  # This drops comments too.
        if fold(source) == "password":
            if is_malformed:  # The password may lack its quotes, so hide all the rest.
                return "".join(parts) + " '…'"
            hides_values = True
    return "".join(parts)


def _outcome(sqlstate: SqlState) -> str:
    if sqlstate in (SqlState.QUERY_CANCELED, SqlState.CONNECTION_FAILURE):
        return "canceled"
    return "refused" if sqlstate in (*_NOT_PERMITTED, SqlState.FEATURE_NOT_SUPPORTED) else "error"
