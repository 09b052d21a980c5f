"""Writes results as files: JSON, CSV, Arrow, Parquet and xlsx."""
