"""Serves one channel, which stands for one client connection, on a thread of its own."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace

from catalog.errors import Notice, SqlState, StatementError
from policy.rewrite.analyze import require_few_tokens
from policy.sql.definitions import Definitions
from server.base.bug_reports import log_bug
from server.base.logs import connection_id
from server.engine.builder import transactions
from server.engine.builder.saving_views import with_views_over_shares
from server.engine.builder.statement import BuilderStatement
from server.engine.connections import Connections
from server.engine.duck.cursor import Cursor
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.inlining import bind_definition, definition_sql, inlined
from server.engine.loading.temporary_rows import read_copy_data
from server.engine.mirror.refresh import fill_mirror, read_mirror, update_mirror
from server.engine.past_exposure import find_past_exposure, resolve_time
from server.engine.reader.execute import ShareStatement
from server.engine.reporting import Started
from server.engine.routing import Route, choose_route
from server.engine.statement_context import StatementContext
from server.engine.syntax import find_syntax_error
from server.engine.transfer.dispatch import run_file_request
from server.engine.translation import translated_statement
from server.formats.writer import CHUNK_BYTES, ResultFormat, Sink
from server.ipc import audit_requests, mirror_requests, requests
from server.ipc.channel import Channel, ChannelClosedError
from server.ipc.replies import CutShort, Description, Done, Dying, Fetched, Redirect, StaleError
from server.ipc.values import Mount, SessionInfo


class Worker:
    def __init__(self, channel: Channel, engine: Engine) -> None:
        self._channel, self._engine = channel, engine
        self._front = FrontClient(channel)
        self._connections = Connections(engine)
        self._session: SessionInfo | None = None
        self._cursors: dict[int, Cursor] = {}
        self._remote_definitions: dict[Mount, tuple[str, Definitions]] = {}
        self._request_number = 0
        self._holds = ExitStack()

    def serve(self) -> None:
        try:
            while True:
                message = self._channel.receive()
                if isinstance(message, SessionInfo):
                    self._session = message
                    connection_id.set(message.process_id)
                    continue
                self._request_number += 1
                self._connections.is_interrupted = False
                reply = self._reply_to(message)
                if is_dying := self._connections.is_invalidated:
                    self._channel.send(Dying(), flush=False)
                self._channel.send(reply)
                if is_dying:
                    os._exit(os.EX_SOFTWARE)  # DuckDB refuses all work now. The front starts another engine.
                self._connections.tidy_up()
        except ChannelClosedError:
            pass
        finally:
            for cursor in self._cursors.values():
                with suppress(StatementError):
                    cursor.close()
            self._holds.close()
            self._connections.close()
            self._channel.close()

    def interrupt(self, request_number: int | None = None) -> None:
        if request_number in (None, self._request_number):
            self._connections.interrupt()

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
            self._connections.deactivate()

    def _run(self, request: object) -> object:
        match request:
            case requests.Describe() | requests.Open():
                return self._statement(request)
            case requests.Fetch():
                return self._fetch(request, is_resumed=True)
            case requests.Close(cursor_id):
                self._close(cursor_id)
            case requests.EndTransaction(commit=True):
                transactions.commit(self._context(), (Done(),))
            case requests.EndTransaction():
                if self._connections.in_transaction:
                    self._connections.roll_back_own()
            case requests.CheckSyntax(texts):
                return find_syntax_error(texts, self._context())
            case requests.BindDefinition():
                context = self._context()
                definition = requests.Query(definition_sql(request), is_query=True)
                return bind_definition(request, translated_statement(definition, context), context)
            case requests.ReadCopyData():
                return read_copy_data(request, self._context())
            case requests.DiscardTemporary():
                self._connections.discard_own()
            case requests.ReadDefinitions(name, known):
                context = self._context()
                mount = context.mount(name)
                assert mount and context.is_local(mount)
                if mount.share and context.session.snapshot_id:
                    context.held.take(context, mount)
                version, definitions = context.read_definitions(mount)
                return version, None if version == known else definitions
            case requests.HoldSnapshots(snapshot_id):
                self._holds.enter_context(self._engine.held.holding(snapshot_id))
            case requests.SetHoldings(holdings):
                self._engine.set_holdings(holdings)
            case requests.Inspect():
                return self._engine.policy_checks.inspect(request)
            case requests.FindExposure():
                return self._engine.policy_checks.find_exposure(request)
            case requests.FindTestedRoles():
                return self._engine.policy_checks.find_tested_roles(request)
            case requests.OutlinePolicy():
                return self._engine.policy_checks.outline(request)
            case requests.MatchRules():
                return self._engine.policy_checks.match_rules(request)
            case requests.ComparePolicies():
                return self._engine.policy_checks.compare(request)
            case requests.Watch():
                return self._engine.share_watch.look(request, self._front)
            case audit_requests.ReadSources():
                return self._engine.source_watch.read(request, self._front)
            case audit_requests.FindPastExposure():
                return find_past_exposure(request, self._engine, self._connections)
            case audit_requests.ResolveTime():
                return resolve_time(request, self._engine, self._connections)
            case requests.CheckPolicy():
                return self._engine.policy_checks.check(request)
            case mirror_requests.ReadMirror():
                return read_mirror(request, self._engine, self._connections)
            case mirror_requests.FillMirror():
                return fill_mirror(request, self._engine, self._connections, self._front)
            case mirror_requests.UpdateMirror():
                return update_mirror(request, self._engine, self._connections, self._front)
            case _:
                return run_file_request(request, self._engine, self._connections, self._front)
        return None

    def _context(self) -> StatementContext:
        assert self._session
        return StatementContext(self._session, self._engine, self._connections, self._front, self._remote_definitions)

    def _statement(self, request: requests.Describe | requests.Open) -> object:
        context, query = self._context(), request.query
        translated = inlined(translated_statement(query, context), context)
        references, notices = translated.references, tuple[Notice, ...]()
        try:
            route = choose_route(query, references, context)
            if route.is_gated:
                require_few_tokens(query.sql, self._engine.config.max_tokens)
            if route.owner_id != self._engine.config.owner_id:
                return Redirect(route.owner_id)
            with ExitStack() as resources:
                if route.is_gated:
                    gated = ShareStatement(query, references, route.share, context, resources)
                    outcome = self._gated(request, gated, route)
                    if not translated.has_same_columns(query, self._context()):
                        if isinstance(outcome, Started) and outcome.cursor:
                            outcome.cursor.close()
                        raise StaleError
                else:
                    references, notices = with_views_over_shares(references, context)
                    own = BuilderStatement(query, references, context, resources)
                    outcome = own.start(request.transaction) if isinstance(request, requests.Open) else own.describe()
        except StatementError as error:
            error.position = _position_as_sent(error.position, references.sql, query.sql)
            raise
        if isinstance(outcome, Description) or isinstance(request, requests.Describe):
            return outcome
        is_read_whole = request.fetch is not None and not request.fetch.max_rows
        if outcome.cursor and route.share and context.session.snapshot_id and not is_read_whole:
            outcome.cursor.spool(self._engine.config)  # The transaction's next statement needs the same connection.
        self._front.send(replace(outcome.opened, notices=notices) if notices else outcome.opened)
        if outcome.cursor is None:
            return Fetched(0, is_exhausted=True)
        self._cursors[request.cursor_id] = outcome.cursor
        return self._fetch(request.fetch) if request.fetch else Fetched(0, is_exhausted=False)

    def _gated(
        self, request: requests.Describe | requests.Open, statement: ShareStatement, route: Route
    ) -> Description | Started:
        try:
            return statement.describe() if isinstance(request, requests.Describe) else statement.start()
        finally:
            if route.share:
                self._front.send(statement.share_used(route.share.name))

    def _fetch(self, request: requests.Fetch, is_resumed: bool = False) -> Fetched:
        assert self._session
        is_over, cursor = True, self._cursors[request.cursor_id]
        sink = Sink(self._front.send, self._connections.stoppable.run, self._engine.config.scratch)
        if isinstance(request.output, ResultFormat):
            self._channel.make_room(CHUNK_BYTES // 2)  # Linux doubles it.
        try:
            if is_resumed:
                cursor.fetched_count = 0
                cursor.confirm(self._session)
            fetched = cursor.fetch(request, self._session, sink)
            is_over = fetched.is_exhausted
            return fetched
        except StatementError:
            self._front.send(CutShort(cursor.fetched_count))
            raise
        finally:
            if is_over:
                self._close(request.cursor_id)

    def _close(self, cursor_id: int) -> None:
        self._connections.deactivate()  # An interrupt must not stop the rollback.
        if cursor := self._cursors.pop(cursor_id, None):
            cursor.close()
            if self._connections.own_cursor is cursor:
                self._connections.own_cursor = None


def _position_as_sent(position: int | None, translated: str, sent: str) -> int | None:
    """Maps a position in the translated statement to the text that was sent, by looking for the word there."""
    if position is None or translated[4:] == sent[4:]:  # A leading SHOW may have become DESC, which moves nothing.
        return position
    rest = translated[position - 1 :].strip()
    word = rest.split(maxsplit=1)[0].split("(")[0].rstrip(",)") if rest else ""
    return sent.index(word) + 1 if word and sent.count(word) == 1 else None
