"""One's own saved queries. None of these is a reading route: many people can share a caller who only reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import status
from pydantic import AfterValidator, Field

from catalog.accounts.saved_queries import SavedQueries
from policy.enforce.access import require_writable
from policy.enforce.acting import reloaded
from server.http.api_session import PathName
from server.http.middleware import HttpApp, Requester, TheApp, TheRequester, guarded_router
from server.http.models import Body, Name, Text, check_text

router = guarded_router("Saved queries")


class QueryToSave(Body):
    name: Name = Field(description="The name that it is listed by.")
    # This fits an owner's name with a share's, and a share's URL.
    database: Annotated[str, Field(max_length=1000), AfterValidator(check_text)] = Field(
        repr=False, description="As `POST /query` takes it. It is not looked up."
    )
    sql: Text = Field(repr=False, description="It is stored as it is, and not run.")


class SavedQuery(QueryToSave):
    id: str
    updated_at: datetime


@router.get("/saved-queries")
def list_saved_queries(app: TheApp, requester: TheRequester) -> list[SavedQuery]:
    """Lists the caller's saved queries by name. Nobody else's can be listed, even by an admin."""
    with app.store.read() as catalog:
        return [SavedQuery(**vars(query)) for query in catalog.saved_queries.of_user(requester.principal.user.id)]


@router.post("/saved-queries")
def create_saved_query(query: QueryToSave, app: TheApp, requester: TheRequester) -> SavedQuery:
    """Saves a query under a new name."""
    with _changing(app, requester) as (queries, user_id):
        return SavedQuery(**vars(queries.create(user_id, query.name, query.database, query.sql)))


@router.put("/saved-queries/{query_id}")
def replace_saved_query(query_id: PathName, query: QueryToSave, app: TheApp, requester: TheRequester) -> SavedQuery:
    """Changes or renames a saved query."""
    with _changing(app, requester) as (queries, user_id):
        return SavedQuery(**vars(queries.replace(user_id, query_id, query.name, query.database, query.sql)))


@router.delete("/saved-queries/{query_id}", status_code=status.HTTP_204_NO_CONTENT)
def delete_saved_query(query_id: PathName, app: TheApp, requester: TheRequester) -> None:
    """Deletes a saved query."""
    with _changing(app, requester) as (queries, user_id):
        queries.drop(user_id, query_id)


@contextmanager
def _changing(app: HttpApp, requester: Requester) -> Iterator[tuple[SavedQueries, str]]:
    """No session reads a saved query, so a change must not make them all look up their access again."""
    with app.store.write(keeps_generation=True) as catalog:
        principal = reloaded(catalog, requester.principal)
        require_writable(principal, "a change to saved queries")
        yield catalog.saved_queries, principal.user.id
