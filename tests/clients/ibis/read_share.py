"""Reads the share through ibis, which needs temporary tables and views. The argument is its URL."""

import json
import sys

import ibis

share = ibis.connect(sys.argv[1])
customers, orders = share.table("customers"), share.table("orders")
picks = ibis.memtable({"id": range(1, 1001), "weight": [0.5, 2.0] * 500, "label": ["odd", None] * 500})
picked = orders.join(picks, "id")
large = share.sql("SELECT id, amount * 2 AS doubled, count(*) OVER () AS n FROM orders WHERE amount > 1499")
kept = share.create_table("kept", customers.filter(customers.id == 2), temp=True)


def rows(table):
    return [list(row.values()) for row in table.to_pyarrow().to_pylist()]


found = {
    "customers": rows(customers.order_by("id")),
    "memtable": rows(picked.aggregate(n=picked.count(), weight=picked.weight.sum(), labels=picked.label.count())),
    "sql": rows(large.order_by("id")),
    "sql on a table": rows(customers.alias("c").sql("SELECT max(email) AS email FROM c WHERE id = 2")),
    "kept": rows(kept),
    "tables": share.list_tables(),
}
print(json.dumps(found, default=str))
