"""Uses Superset's API as its pages do, on each database in turn. The arguments are their URLs.

Superset keeps its own records in the current folder, and answers in this process.
"""

import json
import os
import sys
from pathlib import Path

SETTINGS = f"""
SECRET_KEY = "only for this test, and long enough for a JWT"
SQLALCHEMY_DATABASE_URI = "sqlite:///{Path.cwd() / "superset.db"}"
WTF_CSRF_ENABLED = TALISMAN_ENABLED = RATELIMIT_ENABLED = False
"""
DATED_ORDERS = "SELECT id, amount, TIMESTAMP '2025-12-25 00:00' + id * INTERVAL '3671 seconds' AS placed FROM orders"
METRICS = [
    {"expressionType": "SQL", "label": label, "sqlExpression": sql}
    for label, sql in {"n": "COUNT(*)", "total": "SUM(amount)", "sevenths": "SUM(id / 7)"}.items()
]


def log_in():
    Path("settings.py").write_text(SETTINGS)
    os.environ.update(SUPERSET_CONFIG_PATH=str(Path("settings.py").resolve()), SUPERSET_HOME=str(Path.cwd()))
    from superset.app import create_app

    app = create_app()
    with app.app_context():
        from flask_appbuilder import Model
        from superset import appbuilder, db, security_manager

        Model.metadata.create_all(db.engine)
        appbuilder.add_permissions(update_perms=True)
        security_manager.sync_role_definitions()
        security_manager.add_user("ada", "Ada", "A", "ada@example.com", security_manager.find_role("Admin"), "secret")
    client = app.test_client()
    login = client.post("/api/v1/security/login", json={"username": "ada", "password": "secret", "provider": "db"})
    headers = {"Authorization": f"Bearer {login.json['access_token']}"}

    def call(path, **body):
        reply = client.open(f"/api/v1/{path}", method="POST" if body else "GET", json=body or None, headers=headers)
        assert reply.status_code in (200, 201), (path, reply.text)
        return reply.json

    return call


def read(call, name, url):
    def chart(dataset, **query):
        [result] = call("chart/data", datasource={"id": dataset, "type": "table"}, queries=[query])["result"]
        return [list(row.values()) for row in result["data"]]

    def by_grain(grain):
        axis = {"columnType": "BASE_AXIS", "sqlExpression": "placed", "label": "placed", "timeGrain": grain}
        early = {"col": "placed", "op": "TEMPORAL_RANGE", "val": "2025-12-29 : 2026-04-03"}
        return sorted(chart(orders, columns=[axis], metrics=METRICS, filters=[early]))

    call("database/test_connection/", sqlalchemy_uri=url)
    database = call("database/", database_name=name, sqlalchemy_uri=url, expose_in_sqllab=True)["id"]
    customers = call("dataset/", database=database, schema="main", table_name="customers")["id"]
    orders = call("dataset/", database=database, schema="main", table_name="dated", sql=DATED_ORDERS)["id"]
    products = call(f"database/{database}/table_metadata/?name=products&schema=main")
    grains = [grain for grain, _ in call(f"dataset/{orders}")["result"]["time_grain_sqla"] if grain]
    in_lab = "SELECT email, id / 2 AS half FROM customers ORDER BY id"
    return {
        "schemas": sorted(call(f"database/{database}/schemas/")["result"]),
        "tables": [table["value"] for table in call(f"database/{database}/tables/?q=(schema_name:main)")["result"]],
        "products": [products["comment"], [(column["name"], column["type"]) for column in products["columns"]]],
        "customers": chart(customers, columns=["id", "name", "email"], orderby=[["id", True]]),
        "filter values": sorted(call(f"datasource/table/{customers}/column/email/values/")["result"]),
        "grains": {grain: by_grain(grain) for grain in grains},
        "SQL Lab": call("sqllab/execute/", database_id=database, schema="main", sql=in_lab, runAsync=False)["data"],
    }


api = log_in()
print(json.dumps([read(api, f"database {number}", url) for number, url in enumerate(sys.argv[1:])]))
