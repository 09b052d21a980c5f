"""The simple and the extended query protocol, from login to Terminate. Its only I/O is through the client.

- Each Query, FunctionCall and Sync gets exactly one ReadyForQuery, whether it fails or not.
- After an error in any other message, all but Terminate is dropped up to the next Sync.
- The session hears of every error through `fail`, and never sees a message that could not be read whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from catalog.errors import FatalError, SqlState, StatementError
from server.base.bug_reports import presentable
from server.base.settings import Settings
from server.pgwire import messages, replies
from server.pgwire.client import WireClient
from server.pgwire.contract import Session
from server.pgwire.framing import Frame
from server.pgwire.messages import Code
from server.pgwire.repeats import take_repeats

_ANSWERED_WITH_READY = frozenset({Code.QUERY, Code.FUNCTION_CALL, Code.SYNC})
# A client goes on sending its data until it notices that the COPY has failed.
_LEFT_OVER_FROM_COPY = frozenset({Code.COPY_DATA, Code.COPY_DONE, Code.COPY_FAIL})
_ROW_LIMIT_BYTES = 4
_SYNC = Code.SYNC + b"\0\0\0\4"


class Conversation:
    def __init__(self, client: WireClient, session: Session, settings: Settings) -> None:
        self._client = client
        self._session = session
        self._settings = settings
        self._reported: dict[str, str] = {}
        self._skipping_to_sync = False
        # From Bind or Execute to Sync there is an implicit transaction, which the session's status does not show.
        # Parse does not count: asyncpg prepares with a Flush, and may then lie in a pool for hours.
        self._awaiting_sync = False
        self._last_bind: messages.Bind | None = None
        self._handlers = {
            Code.QUERY: self._query,
            Code.PARSE: self._parse,
            Code.BIND: self._bind,
            Code.DESCRIBE: self._describe,
            Code.EXECUTE: self._execute,
            Code.CLOSE: self._close,
            Code.FLUSH: self._flush,
            Code.SYNC: self._sync,
            Code.FUNCTION_CALL: self._function_call,
        }

    def run(self) -> None:
        """Returns on Terminate, and raises whatever else ends the connection."""
        self._client.inbox.max_message_bytes = self._settings.max_message_bytes
        self._client.reason_to_stop = self._session.reason_to_stop
        self._client.idle_transaction_seconds = self._session.idle_transaction_seconds
        self._report_parameters()
        self._client.write(replies.backend_key_data(self._client.process_id, self._client.cancel_secret))
        self._ready()
        while self._answer_repeats() or self._answer(self._receive()):
            pass
        self._client.flush()

    def _receive(self) -> Frame:
        if self._awaiting_sync:
            return self._client.receive(self._client.transaction_deadline())
        in_transaction = self._session.transaction_status != "I"
        return self._client.receive_between_statements(self._client.transaction_deadline() if in_transaction else None)

    def _answer(self, frame: Frame) -> bool:
        """Answers one message, and returns whether the conversation goes on."""
        if frame.code == Code.TERMINATE:
            return False
        if frame.code in _LEFT_OVER_FROM_COPY:
            return True
        handler = self._handlers.get(frame.code)
        if handler is None:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, f"invalid frontend message type {frame.code[0]}")
        if self._skipping_to_sync and frame.code != Code.SYNC:
            return True
        with self._reporting_errors():
            handler(messages.body_of(frame, self._settings))
        if frame.code in _ANSWERED_WITH_READY:
            self._ready()
        return True

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._session.fail()
            if isinstance(error, FatalError):
                raise
            self._client.send_error(presentable(error))
            self._skipping_to_sync = True

    def _ready(self) -> None:
        self._skipping_to_sync, self._awaiting_sync, self._last_bind = False, False, None
        self._report_parameters()
        self._client.write(replies.ready_for_query(self._session.transaction_status))
        self._client.flush()

    def _report_parameters(self) -> None:
        for name, value in self._session.reported_parameters().items():
            if self._reported.get(name) != value:
                self._reported[name] = value
                self._client.write(replies.parameter_status(name, value))

    def _query(self, body: bytes) -> None:
        self._session.query(messages.read_query(body, self._settings))

    def _parse(self, body: bytes) -> None:
        parse = messages.read_parse(body, self._settings)
        self._last_bind = None
        self._session.parse(parse.name, parse.sql, parse.parameter_oids)
        self._client.write(replies.PARSE_COMPLETE)

    def _bind(self, body: bytes) -> None:
        bind = messages.read_bind(body, self._settings)
        self._awaiting_sync = True
        self._session.bind(bind.portal, bind.statement, bind.values, bind.binary_results)
        if not self._is_executed_next(bind.portal):
            self._session.start_portal(bind.portal)
        self._client.write(replies.BIND_COMPLETE)
        self._last_bind = bind

    def _is_executed_next(self, portal: str) -> bool:
        """If so, nothing can happen between Bind and Execute that the client could know of."""
        following = [frame for frame in self._client.inbox.peek(2) if frame.code != Code.DESCRIBE]
        is_execute = bool(following) and following[0].code == Code.EXECUTE
        return is_execute and (following[0].body or b"").startswith(portal.encode() + b"\0")

    def _describe(self, body: bytes) -> None:
        target = messages.read_target(body)
        if not target.is_portal:
            oids, fields = self._session.describe_statement(target.name)
            self._client.write(replies.parameter_description(oids) + replies.row_description(fields))
            return
        name = body[1:]
        if execute := self._client.inbox.take_if(Code.EXECUTE, name, len(name) + _ROW_LIMIT_BYTES):
            self._execute(messages.body_of(execute, self._settings), describe=True)
        else:
            self._client.row_description(self._session.describe_portal(target.name))

    def _execute(self, body: bytes, describe: bool = False) -> None:
        execute = messages.read_execute(body)
        self._awaiting_sync = True
        is_last = self._client.inbox.starts_with(_SYNC)
        self._session.execute(execute.portal, execute.max_rows, describe, is_last)

    def _answer_repeats(self) -> bool:
        """Runs the next messages as one statement, if they insert rows as the last did. Returns whether they do."""
        last, tags = self._last_bind, list[str]()
        if last is None or self._skipping_to_sync or not self._client.inbox.starts_with(Code.BIND):
            return False
        if not self._session.is_repeatable(last.statement):
            return False
        if not (repeats := take_repeats(self._client.inbox, last.statement, len(last.values), self._settings)):
            return False
        with self._reporting_errors():
            try:
                self._session.insert_rows(last.statement, [repeat.values for repeat in repeats], tags)
            finally:
                for repeat, tag in zip(repeats, tags, strict=False):
                    self._client.write(replies.BIND_COMPLETE + replies.row_description(None) * repeat.is_described)
                    self._client.complete(tag)
        return True

    def _close(self, body: bytes) -> None:
        target = messages.read_target(body)
        if target.is_portal:
            self._session.close_portal(target.name)
        else:
            self._session.close_statement(target.name)
        self._client.write(replies.CLOSE_COMPLETE)

    def _flush(self, body: bytes) -> None:
        self._client.flush()

    def _sync(self, body: bytes) -> None:
        self._session.sync()

    def _function_call(self, body: bytes) -> None:
        message = "fast-path function calls are not supported"
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Call the function in a SELECT.")
