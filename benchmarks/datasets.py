"""The benchmark data sets: a folder of NAME.csv.gz files, each with a `label` column."""

from pathlib import Path
from typing import Any

from streamnb.records.files import FileOptions, read_rows

SUFFIX = ".csv.gz"


def find(folder: Path) -> dict[str, Path]:
    """Each set's file, in order of name."""
    return {path.name.removesuffix(SUFFIX): path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def load(path: Path) -> tuple[list[dict[str, Any]], list[Any]]:
    """The rows and their labels, typed as the command line would read them."""
    options = FileOptions(required={"label": "--label"})
    rows = [row for _, row in read_rows(str(path), options)]
    return rows, [row.pop("label") for row in rows]
