"""Serves one channel, which stands for one client connection, on a thread of its own."""

import os
from contextlib import ExitStack, suppress

from catalog.errors import SqlState, StatementError
from policy.rewrite.analyze import require_few_tokens
from policy.sql.definitions import Definitions
from server.base.bug_reports import log_bug
from server.base.logs import connection_id
from server.engine.builder import transactions
from server.engine.builder.statement import BuilderStatement
from server.engine.connections import Workspace
from server.engine.duck.cursor import Cursor
from server.engine.engine import EngineState
from server.engine.front_client import Front
from server.engine.policy_checks import Inspect, Watch, inspect, watch
from server.engine.reader.execute import ShareStatement
from server.engine.reporting import Started
from server.engine.routing import Route, choose_route, own_names
from server.engine.statement_context import Scope
from server.engine.transfer.dispatch import run_file_request
from server.ipc import requests
from server.ipc.channel import Channel, ChannelClosedError
from server.ipc.requests import Context, Done, Mount, StaleError


class Worker:
    def __init__(self, channel: Channel, state: EngineState) -> None:
        self._channel, self._state = channel, state
        self._front = Front(channel)
        self._workspace = Workspace(state)
        self._context: Context | None = None
        self._cursors: dict[int, Cursor] = {}
        self._remote_definitions: dict[Mount, tuple[str, Definitions]] = {}
        self._request_number = 0
        self._holds = ExitStack()

    def serve(self) -> None:
        try:
            while True:
                message = self._channel.receive()
                if isinstance(message, Context):
                    self._context = message
                    connection_id.set(message.process_id)
                    continue
                self._request_number += 1
                self._workspace.is_interrupted = False
                reply = self._reply_to(message)
                if is_dying := self._workspace.is_invalidated:
                    self._channel.send(requests.Dying(), flush=False)
                self._channel.send(reply)
                if is_dying:
                    os._exit(os.EX_SOFTWARE)  # DuckDB refuses all work now. The front starts another engine.
                self._workspace.tidy_up()
        except ChannelClosedError:
            pass
        finally:
            for cursor in self._cursors.values():
                with suppress(StatementError):
                    cursor.close()
            self._holds.close()
            self._workspace.close()
            self._channel.close()

    def interrupt(self, request_number: int | None = None) -> None:
        if request_number in (None, self._request_number):
            self._workspace.interrupt()

    def _reply_to(self, request: object) -> object:
        try:
            return Done(self._run(request))
        except (StatementError, StaleError) as error:
            return error
        except RecursionError:
            return StatementError(SqlState.STATEMENT_TOO_COMPLEX, "the statement is nested too deeply")
        except MemoryError:
            return StatementError(SqlState.OUT_OF_MEMORY, "the statement needs more memory than its engine may use")
        except ChannelClosedError:
            raise
        except Exception as error:
            return log_bug(error)
        finally:
            self._workspace.active = None

    def _run(self, request: object) -> object:
        match request:
            case requests.Describe() | requests.Open():
                return self._statement(request)
            case requests.Fetch():
                return self._fetch(request, is_resumed=True)
            case requests.Close(cursor_id):
                self._close(cursor_id)
            case requests.EndTransaction(commit):
                (transactions.commit if commit else transactions.rollback)(self._scope())
            case requests.DiscardTemporary():
                self._workspace.discard_own()
            case requests.ReadDefinitions(name, known):
                scope = self._scope()
                mount = scope.mount(name)
                assert mount and scope.is_local(mount)
                if mount.share and scope.context.snapshot_id:
                    scope.held.take(scope, mount)
                version, definitions = scope.read_definitions(mount)
                return version, None if version == known else definitions
            case requests.HoldSnapshots(snapshot_id):
                self._holds.enter_context(self._state.held.holding(snapshot_id))
            case requests.Hold(holdings):
                self._state.hold(holdings)
            case Inspect():
                return inspect(request, self._state)
            case Watch():
                return watch(request, self._state)
            case requests.CheckPolicy():
                return self._state.check_policy(request)
            case _:
                return run_file_request(request, self._state, self._workspace, self._front)
        return None

    def _scope(self) -> Scope:
        assert self._context
        return Scope(self._context, self._state, self._workspace, self._front, self._remote_definitions)

    def _statement(self, request: requests.Describe | requests.Open) -> object:
        scope, query = self._scope(), request.query
        references = self._state.references(query.sql, scope.context, self._workspace.stoppable)
        if names := own_names(references, scope):
            references = self._state.references(query.sql, scope.context, self._workspace.stoppable, names)
        try:
            route = choose_route(query, references, scope)
            if route.is_gated:
                require_few_tokens(query.sql, self._state.config.max_tokens)
            if route.owner_id != self._state.config.owner_id:
                return requests.Redirect(route.owner_id)
            with ExitStack() as resources:
                if route.is_gated:
                    outcome = self._gated(
                        request, ShareStatement(query, references, route.share, scope, resources), route
                    )
                else:
                    own = BuilderStatement(query, references, scope, resources)
                    outcome = (
                        own.describe() if isinstance(request, requests.Describe) else own.start(request.transaction)
                    )
        except StatementError as error:
            error.position = _position_as_sent(error.position, references.sql, query.sql)
            raise
        if isinstance(outcome, requests.Description) or isinstance(request, requests.Describe):
            return outcome
        is_read_whole = request.fetch is not None and not request.fetch.max_rows
        if outcome.cursor and route.share and scope.context.snapshot_id and not is_read_whole:
            outcome.cursor.spool(self._state.config)  # The transaction's next statement needs the same connection.
        self._front.send(outcome.opened)
        if outcome.cursor is None:
            return requests.Fetched(0, is_exhausted=True)
        self._cursors[request.cursor_id] = outcome.cursor
        return self._fetch(request.fetch) if request.fetch else requests.Fetched(0, is_exhausted=False)

    def _gated(
        self, request: requests.Describe | requests.Open, statement: ShareStatement, route: Route
    ) -> requests.Description | Started:
        try:
            return statement.describe() if isinstance(request, requests.Describe) else statement.start()
        finally:
            if route.share:
                self._front.send(requests.Touched(route.share.name, statement.relations))

    def _fetch(self, request: requests.Fetch, is_resumed: bool = False) -> requests.Fetched:
        assert self._context
        is_over, cursor = True, self._cursors[request.cursor_id]
        try:
            if is_resumed:
                cursor.fetched_count = 0
                cursor.confirm()
            fetched = cursor.fetch(request, self._context.time_zone, self._front.send)
            is_over = fetched.is_exhausted
            return fetched
        except StatementError:
            self._front.send(requests.CutShort(cursor.fetched_count))
            raise
        finally:
            if is_over:
                self._close(request.cursor_id)

    def _close(self, cursor_id: int) -> None:
        self._workspace.active = None  # An interrupt must not stop the rollback.
        if cursor := self._cursors.pop(cursor_id, None):
            cursor.close()
            if self._workspace.own_cursor is cursor:
                self._workspace.own_cursor = None


def _position_as_sent(position: int | None, translated: str, sent: str) -> int | None:
    """Translating a statement moves its words. The one at `position` is looked for among those that were sent."""
    if position is None or translated[4:] == sent[4:]:
        return position
    word = (
        translated[position - 1 :].split(maxsplit=1)[0].split("(")[0].rstrip(",)")
        if translated[position - 1 :].strip()
        else ""
    )
    return sent.index(word) + 1 if word and sent.count(word) == 1 else None
