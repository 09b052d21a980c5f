"""Edits of a server's source, for `edit_sources`: shorter waits, a clock that a test moves, and defences that it lifts.

A test speaks to the edited code through files. They are mapped at import, since an engine cannot open them later.
"""

_DEMAND, _SLICES = "server.engine.share.slice_demand", "server.engine.share.stored_slices"
_PLANNING, _CATALOG = "server.engine.reader.planning", "server.engine.share.share_catalog"
_RESULTS, _DISPATCHER = "server.query.result_cache", "server.query.dispatcher"
_VERSIONS, _SOURCES = "server.ipc.data_versions", "server.engine.sources.registry"
_CONNECTION = "server.engine.duck.connection"

EAGER = [
    (_DEMAND, "", "QUIET_SECONDS, _HALF_LIFE_SECONDS = 0, 0.2"),
    (_DEMAND, "max(LEAST_SECONDS, self.cost_seconds)", "(self.cost_seconds if self.cost_seconds >= 1 else 1e-9)"),
    (_SLICES, "", "LOOK_SECONDS, _PAUSE_SECONDS = 0.01, 0.1"),
]
"""A slice is stored after two statements, unless it has failed before, and soon gives way to another."""

PAUSES = [
    (module, text, f"__import__('time').sleep(0.005); {text}")
    for module, text in ((_PLANNING, "self._snapshot.pin("), (_VERSIONS, "self._latest += 1"))
]
"""These widen the gaps between a stamp and its pin, and between a commit and its new versions."""

EVICTION = (_PLANNING, "self.stored[view] = table", "self.stored[view] = table; store._remove(store._stored()[0])")
"""A stored slice is evicted just after a statement has found it."""

# Temporary macros come before DuckDB's own functions.
_SET_CLOCK = """now = f"TIMESTAMPTZ '{_clock()}'"; day = f"CAST({now} AS DATE)"
        self.apply("clock", now, define_macros({"now()": now, "today()": day, '"current_date"()': day}))
        """


def _reader_of(path, function, module):
    mapped = f"__import__('mmap').mmap(__import__('os').open({str(path)!r}, 2), 0)"
    return module, "", f"def {function}(mapped={mapped}): return mapped[:].decode().strip()"


def clock_in(path):
    """Queries and the result cache take their time from this file, which holds a timestamp in UTC."""
    text = 'if not self.has_applied("attributes", identity.attributes):'
    return [
        *(_reader_of(path, "_clock", module) for module in (_CONNECTION, _SLICES, _RESULTS)),
        (_CONNECTION, text, _SET_CLOCK + text),
        (_SLICES, "datetime.now(UTC)", "datetime.fromisoformat(_clock())"),
        (_RESULTS, "time.time()", "__import__('datetime').datetime.fromisoformat(_clock()).timestamp()"),
    ]


# A slice is still made as the identity in its key. Only the comparison of two keys leaves a part out.
_SLICE_KEY = """
SliceKey.__eq__, SliceKey.__hash__ = lambda a, b: a.parts == b.parts, lambda key: hash(key.parts)
def _init(key, sql, identity, day, init=SliceKey.__init__):
    init(key, sql, identity, day)
    parts = {"body": sql, "day": day, **vars(identity)}
    kept = (value for name, value in parts.items() if _lifted() != f"slice's {name}")
    object.__setattr__(key, "parts", (_lifted(), *kept))
SliceKey.__init__ = _init
"""
# The login and each of these tell users apart, so only all of them together can be missed.
_NO_USER = "user_id=None, identity=replace(info.identity, name=None, email=None), settings=None"
_OTHER_SLOTS = "(*slots, *map(slot_of, tables))"
_KEY = "ResultKey(self.mounts.login, self.links.session_digest(), query, fetch)"


def _result_key(group, login="self.mounts.login", session="", query="query", fetch="fetch"):
    """`session` has the fields of `info` that the key does without."""
    digest = f"(lambda info: repr((_lifted(), replace(info, process_id=0, {session}))))(self.links.session_info())"
    return group, _DISPATCHER, _KEY, f"ResultKey({login}, {digest}, {query}, {fetch})"


def _identity(part, relation):
    return _result_key(f"identities {relation}", session=f"identity=replace(info.identity, {part}=None)")


def _setting(group, name, field=""):
    return _result_key(group, session=f"settings=[pair for pair in info.settings if pair[0] != {name!r}], {field}")


def _mounts(group, changed):
    return _result_key(group, session=f"mounts=[replace(mount, {changed}) for mount in info.mounts]")


def _share(group, part):
    return _mounts(group, f"share=mount.share and replace(mount.share, {part}=None)")


DEFENCES = {
    "slice's body": ("sessions by_team",),
    "slice's name": ("readers by_name",),
    "slice's email": ("readers by_email",),
    "slice's roles": ("readers by_role",),
    "slice's attributes": ("readers by_team",),
    "slice's day": ("clock by_day", _SLICES, "wanted.key.day in (None, _today())", "True"),
    "slice's exclusion of the time": ("clock by_time", _SLICES, 'needs.clock == "instant"', "False"),
    "slice's tables": ("data by_name", _SLICES, "needs.tables", "()"),
    "result's tables": ("data", _PLANNING, "catalog.stamp(tables, DEFINITIONS)", "catalog.stamp((), DEFINITIONS)"),
    "slot of all tables": ("files", _CATALOG, "(ALL_TABLES, *slots, *map(slot_of, tables))", _OTHER_SLOTS),
    "slot of definitions": (
        "definitions fees",
        _PLANNING,
        "catalog.stamp(tables, DEFINITIONS)",
        "catalog.stamp(tables)",
    ),
    "rule on triggers": ("engines", _SOURCES, "self._may_have_triggers()", "False"),
    "engine's liveness": ("engines", _RESULTS, "engine.is_dead or engine.is_stopped", "False"),
    "result's user": _result_key("readers by_name", "None", _NO_USER),
    "result's email": _identity("email", "by_email"),
    "result's roles": _identity("roles", "by_role"),
    "result's attributes": _identity("attributes", "by_label"),
    "result's limit on rows": _result_key("identities orders", session="max_rows=None"),
    "result's policy version": _share("policies", "policy_version"),
    "result's snapshot file": _share("files", "snapshot_file"),
    "result's previewed identity": _mounts("readers by_name", "preview=None"),
    "result's database": _result_key("sessions rates", session="database=None"),
    "result's search path": _setting("sessions rates", "search_path", "search_path=None"),
    "result's time zone": _setting("sessions zoned", "TimeZone", "time_zone=None"),
    "result's dialect": _setting("sessions rates", "dialect", "postgres_dialect=None"),
    "result's SQL": _result_key("sessions rates", query="replace(query, sql='')"),
    "result's parameters": _result_key("sessions by_email", query="replace(query, values=None)"),
    "result's format": _result_key("sessions by_email", fetch="None"),
    "result's exclusion of the clock": ("clock rates", _PLANNING, "uses.reads_clock", "False"),
    "result's exclusion of volatile functions": ("sessions by_role", _PLANNING, "uses.is_volatile", "False"),
    "result's exclusion of system tables": ("definitions rates", _PLANNING, "not query.temporary_names", "True"),
    "result's exclusion of temporary tables": (
        "sessions rates",
        _DISPATCHER,
        "self.own.has_temporary_objects",
        "False",
    ),
}
"""Each has the rounds that must find its absence, a module, an expression in it, and what takes that one's place.

The rounds are a group, or those of a group that read the relations that are named after it.
"""

DEFENCES_IN_RACES = {
    "check after the pin": (_PLANNING, "for view in self.stored):", "for view in ()):"),
    "mark before a commit": (_VERSIONS, "self._slots[slot] = _CHANGING", "pass"),
}

ONE_PERIOD = (_RESULTS, "time.time()", "0")
"""No cached result ends because a quarter of an hour has."""

NO_CHECK_OF_THE_SESSION = (_DISPATCHER, " and link.session is session", "")


def defences_in(path):
    """The server lacks the defence that this file names. What it kept while it lacked another is not used."""
    edits = [(name, *edit) for name, (_, *edit) in DEFENCES.items() if edit]
    return [
        *((module, old, f"({new} if _lifted() == {name!r} else {old})") for name, module, old, new in edits),
        *(_reader_of(path, "_lifted", module) for module in {module for _, module, *_ in edits}),
        (_DISPATCHER, "self.links.session_digest()", "(_lifted(), self.links.session_digest())"),
        (_SLICES, "", _SLICE_KEY),
    ]
