"""Copies two of the share's tables into a DuckDB file in the current folder. The argument is the share's URL."""

import json
import sys

import dlt
from dlt.sources.sql_database import sql_database

pipeline = dlt.pipeline("shop", pipelines_dir="pipelines", destination="duckdb", dataset_name="copied")
pipeline.run(sql_database(sys.argv[1], table_names=["customers", "orders"]))
with pipeline.sql_client() as copy:
    queries = ("SELECT id, name, email FROM customers ORDER BY id", "SELECT count(*), sum(amount) FROM orders")
    print(json.dumps([copy.execute_sql(sql) for sql in queries], default=str))
