"""Swaps in a new file, defines a policy's macros, or both, in step with one transaction of the catalog.

Readers plan no statement from just before that transaction until the databases have caught up with it. One who had
planned before is asked to confirm their access, and plans again. So nobody reads one side's change without the other's.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from policy.lint.mentions import ANYTHING
from policy.secure_views.compiler import Source
from server.engine.connections import Connections
from server.engine.duck.definitions_reader import read_definitions
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.transfer.apply_ddl import opened_apart, private_catalog, working_connection
from server.engine.transfer.kept_schemas import keep_schemas
from server.engine.transfer.macros import Definer, define_in_file
from server.engine.transfer.reviews import Reviewer
from server.ipc.commits import NeedAuthor
from server.ipc.policy_requests import ChangeDatabases, NewFile, ReadyToCommit, Reviewed


def change_databases(request: ChangeDatabases, engine: Engine, connections: Connections, front: FrontClient) -> None:
    sources, file = engine.sources, request.new_file
    with ExitStack() as stack:
        if file and file.replaces and not request.is_dry_run:
            # Commits wait throughout and then fail, since one that landed in the old file would be lost.
            stack.enter_context(sources.committing())
        notices = keep_schemas(file, engine, connections) if file and file.replaces and file.keep_schemas else []
        definers = dict(_definers(request, engine, connections, stack))
        changed = {}
        for database_id, definer in definers.items():
            live = sources.live(database_id).source
            changed[database_id] = replace(live, definitions=definer.applied_to(live.definitions))
        files = [(each, path, sources.database(each).name) for each, path in request.snapshots if each in definers]
        files += [(file.database_id, file.path, file.name)] if file and file.database_id in request.definitions else []
        for database_id, path, name in files:
            define_in_file(path, name, request.definitions[database_id], request.owner, engine, connections)
        with ExitStack() as attached:
            if file and (request.shares or request.definitions):
                changed[file.database_id] = attached.enter_context(_source_in(file, engine, connections))
            reviews, other_edits = Reviewer(request, changed, engine, connections).review()
        connections.check_interrupt()
        if not front.ask(Reviewed(reviews, other_edits, frozenset(definers), tuple(notices))):
            return
        connections.check_interrupt()
        connections.deactivate()
        with sources.committing({ANYTHING} if file or definers else (), definers, author=front.ask(NeedAuthor())):
            engine.set_holdings(front.ask(ReadyToCommit()))
            for definer in definers.values():
                definer.connection.commit()
    engine.share_watch.forget(draft.share_id for draft in request.shares if draft.share_id)


def _definers(
    request: ChangeDatabases, engine: Engine, connections: Connections, stack: ExitStack
) -> Iterator[tuple[str, Definer]]:
    """Yields an open transaction for each live database that changes, since one can write to only one database."""
    for database_id, definitions in request.definitions.items():
        if request.new_file is None or database_id != request.new_file.database_id:
            connection = stack.enter_context(working_connection(engine.instance, connections))
            definer = Definer(connection, engine.sources.database(database_id).name, request.owner, engine.config.files)
            definer.define(definitions)
            if definer.macros or definer.schemas:
                yield database_id, definer
            else:
                connection.rollback()


@contextmanager
def _source_in(file: NewFile, engine: Engine, connections: Connections) -> Iterator[Source]:
    with opened_apart(file.path, file.name, engine.config, connections) as connection:
        definitions = read_definitions(connection, file.name)
    with private_catalog(engine.sources, file.path) as catalog:
        yield Source(catalog, file.name, definitions)
