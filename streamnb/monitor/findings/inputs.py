"""Findings about the fields of events, which need no labels."""

import shlex
from collections.abc import Iterator, Sequence

from streamnb.analysis.fields import TYPE_NAMES
from streamnb.monitor.findings.finding import BAD, WARNING, Finding, listed, quoted
from streamnb.monitor.history import History
from streamnb.monitor.inputs import APPEARED, RETYPED, UNKNOWN, VANISHED, FieldChange

_MOST_EXPLAINED = 3
_GONE = 0.2  # A field has vanished, and not only thinned out, below this share of its old rate.


def of_inputs(history: History, now: float) -> Iterator[Finding]:
    changes = sorted(history.notes.inputs.changes(now), key=lambda own: not own.is_harmful)
    for kinds in (VANISHED, APPEARED), (RETYPED,), (UNKNOWN,):
        if own := [change for kind in kinds for change in changes if change.kind == kind]:
            yield _finding(own)


def in_words(change: FieldChange) -> str:
    fall, level = change.watch.presence.fall, change.watch.presence.level or 0.0
    if fall and level > _GONE * fall.before:
        return "went missing in part"
    words = {VANISHED: "vanished", APPEARED: "appeared", RETYPED: "changed type"}
    return words.get(change.kind, "turned to unknown values")


def _finding(changes: Sequence[FieldChange]) -> Finding:
    names: dict[str, list[str]] = {}
    for change in changes:
        names.setdefault(in_words(change), []).append(quoted(change.name))
    title = " and ".join(f"{listed(own)} {words}" for words, own in names.items())
    sentences = list(map(_sentence, changes[:_MOST_EXPLAINED]))
    if len(changes) > _MOST_EXPLAINED:
        sentences.append("The table of inputs has the rest.")
    if {VANISHED, APPEARED} <= {change.kind for change in changes}:
        pair = "=".join(change.name for change in changes)
        option = shlex.quote(pair) if pair.count("=") == 1 else "OLD=NEW"
        sentences.append(f"If it is a rename, run: streamnb alter --rename {option}")
    level = BAD if any(change.is_harmful for change in changes) else WARNING
    tags = [(change.kind, change.name) for change in changes]
    return Finding(level, title, " ".join(sentences), changes[0].began, tags)


def _sentence(change: FieldChange) -> str:
    watch, name = change.watch, quoted(change.name)
    present = f"{name} is in {watch.presence.level:.0%} of events"
    if change.kind == VANISHED and (fall := watch.presence.fall):
        relies = "relies" if change.is_harmful else "does not rely"
        return f"{present}, not {fall.usual.rate:.0%}. The model {relies} on it."
    if change.kind == RETYPED:
        harm = " The model does not know the new values." if change.is_harmful else ""
        return f"{name} went from {TYPE_NAMES[watch.usual_type]} to {watch.type_name}.{harm}"
    if change.kind == UNKNOWN and (fall := watch.known.fall):
        known = watch.known.level
        return f"The model knows {known:.0%} of the values of {name}, not {fall.usual.rate:.0%}."
    return f"{present}, and the model has not learnt it." if watch.learnt == 0 else f"{present}."
