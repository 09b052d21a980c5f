"""Takes one defence out of a server. Python runs this file at start-up if its folder is on PYTHONPATH.

Each entry replaces one function by name, and `patch` fails if there is no longer such a function. A part of a function
is changed with `edit_sources`, which replaces a text in a module as it is imported.
"""

import json
import os
from importlib.machinery import SourceFileLoader
from unittest.mock import patch


def _raise(error):
    raise error


def _compile_on_raw_tables(catalog, key, ruling):
    from policy.secure_views.rule_bodies import write_body
    from server.engine.share.share_catalog import Uses

    body = write_body(catalog._builder, ruling)
    return catalog.compiled_views.make(key, body, catalog.source, catalog._builder), Uses()


def _unless_included(relation, include, exclude):
    from policy.enforce.rules import Hidden

    return None if include.includes(relation.schema, relation.name) else Hidden("pattern", "")


def _with_any_mask(relation, column, masks, fits):
    return "VARCHAR" if masks or "ENUM(" in column.type else column.type


def _by_name(body, find):
    from policy.secure_views.origins import Origin

    return {column.name: Origin(("main", "people"), column) for column in find(("people",)).columns}


DEFENCES = {
    "tracing of comments": ("policy.secure_views.compiler.find_origins", _by_name),
    "gate": ("policy.enforce.gate._Gate.check", lambda self, node, *scope: node),
    "barrier": (
        "server.engine.share.catalog_builder.CatalogBuilder.create_barrier",
        lambda self, sql: self.create_view("main", self._new_name(), sql),
    ),
    "guards": ("policy.secure_views.try_guards.Guard.body", lambda self, query: query),
    "time zone rule": ("policy.secure_views.direct_path.DirectPath.ignores_time_zone", lambda self, body: True),
    "neutral error": ("server.engine.share.slices.slice_error", lambda error, *about: error),
    "fallback to slices": ("server.engine.reader.execute.raise_if_stopped", _raise),
}

DEFENCES_OF_RULES = {
    "closing": ("policy.enforce.exposure._is_reached", lambda *about: True),
    "hiding of views in a closed share": ("policy.enforce.exposure._views_without_rows", lambda *about: ()),
    "record of renames": ("server.engine.duck.definitions_reader.former_names", lambda *about: {}),
    "ruled tables under a restricted view": (
        "server.engine.share.share_catalog.ShareCatalog._compile_ruled_view",
        _compile_on_raw_tables,
    ),
    "hiding of a column with two masks": ("policy.enforce.rules._shown_type", _with_any_mask),
    "exclude pattern": ("policy.enforce.exposure._left_out", _unless_included),
}

_SWITCHES, _DIGEST = "server.session.switches", "replace(info, process_id=0"
_SAME_NAME = "(mounts.acting, type(wanted)(mounts.acting.name))"
_SLICE_KEY = "SliceKey.__eq__, SliceKey.__hash__ = lambda a, b: a.sql == b.sql, lambda key: hash(key.sql)"

DEFENCES_OF_SWITCHES = {
    "dropping of temporary tables": [
        ("server.session.switches", "self.own.abandon()", "pass"),
        ("server.query.callbacks", "self.links.temporary.require_readable(held).chunks", "held.chunks"),
    ],
    "end of a local switch": [("server.session.transaction", "self._variables.end_transaction()", "pass")],
    "undoing of a switch at a savepoint": [
        ("server.session.transaction", "savepoint.variables, ", "self._variables.state, ")
    ],
    "end of an attribute": [
        (_SWITCHES, "is_behind = wanted != mounts.acting", f"is_behind = wanted not in {_SAME_NAME}"),
        (_SWITCHES, "return wanted == mounts.acting", f"return wanted in {_SAME_NAME}"),
    ],
    "closing of cursors, and their check of the identity": [
        (_SWITCHES, "self.portals.close_started()", "pass"),
        ("server.query.access.share_access", "== (mounts.principal.identity,", "== (self.identity,"),
    ],
    "detaching of shares": [("server.query.attachments", "mounts.forget(alias)", "pass")],
    "renewal of system tables": [
        ("server.engine.pg_catalog.installer", "self._installed.get(name) == inputs.key", "name in self._installed")
    ],
    "identity in a result's key": [("server.query.engine_links", _DIGEST, f"{_DIGEST}, identity=None, settings=None")],
    "identity in a stored slice's key": [("server.engine.share.stored_slices", "", _SLICE_KEY)],
}
"""Each has the edits that take it out, for `edit_sources`."""


def take_out(defence, monkeypatch):
    """Each server that the test starts from now on lacks the defence."""
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=":")
    monkeypatch.setenv("SABOTAGED_DEFENCE", defence)


def edit_sources(edits, monkeypatch):
    """Each edit is a module, a text that it has once, and what later servers have instead. No text means its end."""
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=":")
    monkeypatch.setenv("EDITED_SOURCES", json.dumps(edits))


def edited_code(loader, edits):
    source = loader.get_source(loader.name)
    for old, new in (texts for module, *texts in edits if module == loader.name):
        assert not old or source.count(old) == 1, f"{loader.name} does not have this exactly once: {old}"
        source = source.replace(old, new) if old else f"{source}\n{new}\n"
    return compile(source, loader.path, "exec")


def _get_code(loader, name, unedited=SourceFileLoader.get_code):
    return edited_code(loader, _edits) if any(module == name for module, *_ in _edits) else unedited(loader, name)


if _edits := json.loads(os.environ.get("EDITED_SOURCES", "[]")):
    SourceFileLoader.get_code = _get_code
if defence := os.environ.get("SABOTAGED_DEFENCE"):
    patch(*(DEFENCES | DEFENCES_OF_RULES)[defence]).start()
