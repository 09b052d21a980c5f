"""Reads the share through polars and connectorx. The argument is its URL."""

import json
import sys

import polars

url = sys.argv[1]
orders = polars.read_database_uri("SELECT * FROM orders", url, partition_on="id", partition_num=4)
products = "SELECT name, price, weight, in_stock, released, updated, tags FROM products ORDER BY id"
found = {
    protocol: polars.read_database_uri("SELECT * FROM customers ORDER BY id", url, protocol=protocol).rows()
    for protocol in ("binary", "csv", "cursor", "simple")
}
found["orders"] = [orders.height, orders["id"].n_unique(), float(orders["amount"].sum())]
found["products"] = polars.read_database_uri(products, url).rows()
print(json.dumps(found, default=str))
