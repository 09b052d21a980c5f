"""Browses and reads the share through Harlequin's adapter, without its screen. The argument is the share's URL."""

import json
import sys

from harlequin_postgres import HarlequinPostgresAdapter


def children(item):
    return {child.label: child for child in item.children or item.fetch_children()}


connection = HarlequinPostgresAdapter(conn_str=[sys.argv[1]]).connect()
[database] = (item for item in connection.get_catalog().items if item.label == "shop")
tables = children(children(database)["main"])
found = {
    "tables": list(tables),
    "columns": list(children(tables["customers"])),
    "completions": sorted({"sum", "salaries"} & {completion.label for completion in connection.get_completions()}),
    "customers": connection.execute("SELECT * FROM customers ORDER BY id").fetchall(),
}
connection.close()
print(json.dumps(found))
