"""The prediction that was served, kept with its event so that the label can judge it.

An answer is the number of classes (u4), then for each the CRC-32 of its text (u4) and its
probability (f4), then the chosen label's text, which is empty where the scorer abstained. With
`--top`, one last class with an empty text has the mean probability of those that are left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from zlib import crc32

import numpy as np

from streamnb.analysis.judging import MOST_RANKED_CLASSES, Judgement, judge, reported_shift
from streamnb.analysis.scores import Scores, ScoreSum
from streamnb.analysis.tenants import Tenants
from streamnb.model.decisions import ABSTAIN
from streamnb.model.input.labels import Label, canonical
from streamnb.model.jit import Floats, Ints
from streamnb.records.predictions import top_columns

_CLASS = np.dtype([("hash", "<u4"), ("probability", "<f4")])
_HEAD = 4
_OTHERS = crc32(b"")
_MOST_CELLS = 100_000


def pack_answers(
    probabilities: Floats, labels: Sequence[Label], chosen: Ints, top: int | None = None
) -> list[bytes]:
    texts = [canonical(label).encode() for label in labels]
    hashes = np.array(list(map(crc32, texts)), np.uint32)
    if top is not None and top < len(labels):
        columns = top_columns(probabilities, top)
        shown = np.take_along_axis(probabilities, columns, axis=1)
        others = (1 - shown.sum(axis=1)).clip(0) / (len(labels) - top)
        probabilities = np.column_stack([shown, others])
        hashes = np.column_stack([hashes[columns], np.full(len(chosen), _OTHERS)])
    count = probabilities.shape[1]
    rows = np.empty(len(chosen), [("count", "<u4"), ("classes", _CLASS, (count,))])
    rows["count"] = count
    rows["classes"]["hash"], rows["classes"]["probability"] = hashes, probabilities
    texts.append(b"")
    packed = rows.view(f"V{rows.itemsize}").tolist()
    return list(map(bytes.__add__, packed, map(texts.__getitem__, chosen.tolist())))


def judge_answers(
    answers: Sequence[bytes], labels: Sequence[Label], tenants: Tenants | None = None
) -> Judgement | None:
    """An answer from before any example, which has no classes, is left out."""
    truths = list(map(canonical, labels))
    hash_of = {text: crc32(text.encode()) for text in set(truths)}
    place_of = {text.encode(): place for place, text in enumerate(hash_of)}
    truth = np.array([place_of[text.encode()] for text in truths], np.int64)
    hashes = np.array(list(hash_of.values()), np.uint32)[truth]
    chosen, top = np.full(len(truth), ABSTAIN), np.full(len(truth), ABSTAIN)
    confidence, of_truth = np.zeros(len(truth)), np.zeros(len(truth))

    scores, rows_by_end = ScoreSum(_MOST_CELLS), defaultdict(list)
    for row, answer in enumerate(answers):
        end = _HEAD + _CLASS.itemsize * int.from_bytes(answer[:_HEAD], "little")
        if _HEAD < end <= len(answer):
            rows_by_end[end].append(row)
    for end, rows in rows_by_end.items():
        packed = b"".join([answers[row][_HEAD:end] for row in rows])
        classes = np.frombuffer(packed, _CLASS).reshape(len(rows), -1)
        probabilities = np.nan_to_num(classes["probability"]).clip(0, 1)
        for part in _scores_of(classes["hash"], probabilities, hashes[rows].astype(np.int64)):
            scores.add(part)
        is_truth = classes["hash"] == hashes[rows, None]
        is_truth[:, -1] |= (classes["hash"][:, -1] == _OTHERS) & ~is_truth.any(axis=1)
        best = np.arange(len(rows)), probabilities.argmax(axis=1)
        confidence[rows], of_truth[rows] = probabilities[best], (probabilities * is_truth).max(1)
        top[rows] = np.where(is_truth[best], truth[rows], ABSTAIN)
        chosen[rows] = [
            place_of.setdefault(text, len(place_of)) if (text := answers[row][end:]) else ABSTAIN
            for row in rows
        ]
    if not (kept := confidence > 0).any():
        return None
    names = [text.decode(errors="replace") for text in place_of]
    tenants = None if tenants is None else tenants[kept]
    judged = judge(
        names, np.stack([truth, chosen, top])[:, kept], confidence[kept], of_truth[kept], tenants
    )
    judged.scores = total.packed() if (total := scores.total()) else None
    return judged


def _scores_of(hashes: Ints, probabilities: Floats, truths: Ints) -> Iterator[Scores]:
    """Those of each set of answers that list the same classes. Answers cut by --top have none."""
    if hashes.shape[1] > MOST_RANKED_CLASSES:
        return
    is_whole = (hashes[:, -1] != _OTHERS) & probabilities.any(axis=1)
    while is_whole.any():
        listed = hashes[is_whole.argmax()]
        rows = is_whole & (hashes == listed).all(axis=1)
        is_whole &= ~rows
        column_of = {own: column for column, own in enumerate(listed.tolist())}
        unlisted = list({*truths[rows].tolist()} - column_of.keys())
        column_of |= {own: column for column, own in enumerate(unlisted, len(listed))}
        if len(ids := [*listed.tolist(), *unlisted]) <= MOST_RANKED_CLASSES:
            columns = np.array([column_of[own] for own in truths[rows].tolist()])
            shares = probabilities[rows].astype(np.float64)
            yield Scores.of(shares, np.array(ids), columns, reported_shift(len(ids)))
