"""Adds to the API's description what FastAPI cannot know: what each route needs of a token, and an example."""

import json
import shlex
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlencode

from server.http.middleware import PREFIX, READING_ROUTE

Json = dict[str, Any]

NO_TOKEN = "No token."
ANY_TOKEN = "Any user's token. It may be `READ ONLY`."
ANY_WRITING = "Any user's token that is not `READ ONLY`."
READER = (
    "The token of someone who may read the database or the share. It may be `READ ONLY`, unless the request writes."
)
BUILDER = "A builder's token that is not `READ ONLY`."
OWNER = "The owner's token. It may be `READ ONLY`."
OWNER_WRITING = "The owner's token that is not `READ ONLY`."
AUDITOR = "The token of the share's owner, or of an auditor. It may be `READ ONLY`."
ADMIN = "An admin's token. It may be `READ ONLY`."
ADMIN_WRITING = "An admin's token that is not `READ ONLY`."

# The first pattern that matches a route counts. A test compares these with what each kind of caller really gets.
_NEEDS = (
    (("GET /healthz", "GET /readyz", "GET /metrics", "POST /session", "* /sso*"), NO_TOKEN),
    (("POST /query", "POST /explorer/*"), READER),
    (("GET /history/*", "GET /audit/shares/*"), AUDITOR),
    (("GET /shares/*", "POST /databases/*/patterns"), OWNER),
    (("GET /users/*/databases", "GET /roles/*"), ADMIN),
    (("GET /users/*/attributes",), f"{ADMIN} Any user may ask for their own."),
    (("GET *", "DELETE /session", "DELETE /uploads/*"), ANY_TOKEN),
    (("* /tokens*", "* /saved-queries*"), ANY_WRITING),
    (("PUT /databases/*", "POST /uploads/*", "POST /source-tables", "POST /sources", "* /secrets/*"), BUILDER),
    (("* /shares/*", "* /databases/*", "* /sources/*"), OWNER_WRITING),
    (("PATCH /users/*",), f"{ADMIN_WRITING} Any user may set their own password."),
    (("PUT /users/*/owner",), f"{ADMIN_WRITING} An owner may hand over their own."),
    (("* /users*", "* /roles*", "* /identity-grants/*"), ADMIN_WRITING),
)

# Each name in a route's path has an example, and a description unless the route gives one.
_PATH_NAMES = {
    "database": ("shop", "A database's name."),
    "table": ("orders", "A table's name."),
    "share": ("eu_sales", "A share's name."),
    "share_id": ("0b0e7c3a-51f4-4b7e-9d55-2f6c1a8e4d10", "A share's `id`."),
    "user": ("maria", "A user's name."),
    "role": ("finance", "A role's name."),
    "attribute": ("region", "An attribute's name."),
    "token": ("dashboard", "A token's name."),
    "type": ("user", "Whether `name` is that of a user or of a role."),
    "name": ("maria", "The user or the role that gains or loses it."),
    "object_type": ("role", "What the grant is on."),
    "object_name": ("customers", "The user, the role or the attribute that the grant is on."),
    "upload_id": ("nightly", "The `X-Upload-Id` of the upload."),
    "query_id": ("6f1d2c9e-8a47-4c35-b1e0-7d3a5e9f0c24", "A saved query's `id`."),
}
_QUERY_VALUES = {"start": "2026-01-01T00:00:00Z", "end": "2026-02-01T00:00:00Z"}
_QUERY_VALUES |= {"schema_name": "main", "table_name": "customers", "column_name": "ssn"}

_TABLE = {"schema_name": "main", "table_name": "orders"}
_EU_ROWS = _TABLE | {"row_filter": "region = 'EU'", "columns": [{"name": "id"}, {"name": "region"}]}
_EDIT = {"database": "shop", "version": None, "include_pattern": [], "tables": [_EU_ROWS]}
_MARIA = {"type": "user", "name": "maria"}
# An example of each model that is a request's body.
_BODIES: Json = {
    "Answer": {"state": "from-the-provider", "code": "from-the-provider"},
    "AttributeValue": {"value": "EU"},
    "DraftPreviewRequest": {"edit": _EDIT, "table": _TABLE, "view_as": _MARIA},
    "Login": {"user_name": "maria", "password": "her-password"},
    "NewMirror": {"database_name": "lake", "url": "s3://bucket/prefix/", "refresh_seconds": 300},
    "NewOwner": {"user_name": "omar"},
    "NewRole": {"role_name": "finance"},
    "NewToken": {"token_name": "dashboard", "read_only": True, "expires_in": "30 days"},
    "NewUser": {"user_name": "maria", "email": "maria@example.com", "password": "her-password"},
    "Patterns": {"patterns": ["main.order*"]},
    "PreviewRequest": {"table": _EU_ROWS, "view_as": _MARIA},
    "QueryRequest": {"database": "shop", "sql": "SELECT * FROM orders WHERE id = $1", "params": [1]},
    "QueryToSave": {"name": "Orders", "database": "shop", "sql": "SELECT * FROM orders"},
    "Rule": {"name": "no_emails", "action": "HIDE", "patterns": ["*email*"]},
    "SecretValues": {"type": "postgres", "user": "reporting", "password": "its-password"},
    "ShareEdit": _EDIT,
    "Source": {"database": "shop"},
    "SourceChange": {"refresh_seconds": 3600},
    "SourcePlace": {"url": "s3://bucket/prefix/"},
    "Start": {"route": "tokens"},
    "TableInSource": _TABLE | {"source": {"database": "shop"}},
    "TerminalProof": {"code": "from-the-browser", "verifier": "x" * 43},
    "UserChange": {"email": "maria@example.com"},
}


def completed(description: Json) -> Json:
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path.removeprefix(PREFIX)}"
            needs = next((need for patterns, need in _NEEDS if any(fnmatchcase(route, p) for p in patterns)), None)
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["name"] in _PATH_NAMES:
                    example, words = _PATH_NAMES[parameter["name"]]
                    parameter["schema"].setdefault("examples", [example])
                    parameter.setdefault("description", words)
            if needs and needs != NO_TOKEN and not READING_ROUTE.items() <= operation.items():
                operation["x-needs"] = f"{needs} It must have no attributes."
            else:
                operation["x-needs"] = needs
            command = _curl(method.upper(), path, operation, has_token=needs != NO_TOKEN)
            operation["x-codeSamples"] = [{"lang": "Shell", "label": "curl", "source": command}]
    return description


def _curl(method: str, path: str, operation: Json, has_token: bool) -> str:
    """Returns a command with the parameters that are required, and those that have an example."""
    values: dict[str, Json] = {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", ()):
        usual = _QUERY_VALUES.get(parameter["name"], parameter["name"])
        if examples := parameter["schema"].get("examples", [usual] * parameter["required"]):
            values[parameter["in"]][parameter["name"]] = examples[0]
    url = path.format(**values["path"]) + (f"?{urlencode(values['query'])}" if values["query"] else "")
    lines = [f'curl{f" -X {method}" * (method != "GET")} "$URL{url}"']
    lines += ['-H "Authorization: Bearer $TOKEN"'] * has_token
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        if media_type == "application/json":
            content["example"] = _BODIES.get(content["schema"].get("$ref", "").split("/")[-1].removesuffix("-Input"))
            lines += [f'-H "Content-Type: {media_type}"', f"-d {shlex.quote(json.dumps(content['example']))}"]
        else:
            lines.append(f"-T {'shop.duckdb' if path.endswith('{database}') else 'orders.csv'}")
    return " \\\n  ".join(lines)
