"""Users' CSV, JSON and Parquet files as streams of rows. docs/files.md gives the rules."""

from streamnb.records.files.options import FileOptions
from streamnb.records.files.reader import read_rows

__all__ = ["FileOptions", "read_rows"]
