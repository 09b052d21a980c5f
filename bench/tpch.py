"""TPC-H data, generated once for each scale."""

import subprocess
import sys
from pathlib import Path

import duckdb

from bench.policies import MAPPING

TABLES = ("region", "nation", "supplier", "part", "partsupp", "customer", "orders", "lineitem")


def database_file(folder: Path, scale: float) -> Path:
    file, draft = folder / f"tpch-{scale:g}.duckdb", folder / "draft.duckdb"
    if not file.exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", str(scale), "--output-dir", folder / "parquet"], check=True)
        draft.unlink(missing_ok=True)
        with duckdb.connect(draft) as connection:
            for table in TABLES:
                parquet = folder / "parquet" / f"{table}.parquet"
                connection.execute(f"CREATE TABLE {table} AS FROM read_parquet($1)", [str(parquet)])
                parquet.unlink()
            connection.execute(MAPPING)
        draft.rename(file)
    return file


def columns_of(file: Path) -> dict[str, dict[str, str]]:
    """Returns each table's columns, with their types."""
    with duckdb.connect(file, read_only=True) as connection:
        return {t: {row[0]: row[1] for row in connection.execute(f"DESCRIBE {t}").fetchall()} for t in TABLES}


def workload() -> dict[str, str]:
    blocks = Path(__file__).with_name("workload.sql").read_text().split("\n\n-- ")[1:]
    return {name: sql.strip().rstrip(";") for name, _, sql in (block.partition("\n") for block in blocks)}
