"""The services, for scripts that add preprocessing of their own."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from streamnb.cli.app import main


def run_learner(
    preprocess: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None,
) -> NoReturn:
    """Run `streamnb learn` with this program's arguments, then exit.

    `preprocess` gets each record as a dict, label included, and returns the dict to learn, or None
    to skip it. If it raises, the record becomes a dead letter. After a fault it may see a record
    again, so it should have no side effects.
    """
    main(["learn", *sys.argv[1:]], preprocess)


def run_scorer(
    preprocess: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None,
) -> NoReturn:
    """Run `streamnb score` with this program's arguments, then exit.

    `preprocess` is as for `run_learner`, and should make the same features.
    """
    main(["score", *sys.argv[1:]], preprocess)


def run_joiner(
    preprocess: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None,
) -> NoReturn:
    """Run `streamnb join` with this program's arguments, then exit.

    `preprocess` is as for `run_learner`, but gets the records of the labels topic, and returns a
    dict with the id and the label. Events have been through the scorer's.
    """
    main(["join", *sys.argv[1:]], preprocess)
