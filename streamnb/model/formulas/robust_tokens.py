"""Robust mode's formula for text, categories and token counts."""

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.memo import recall_evidence, remember_evidence
from streamnb.model.counts.tables import TOKEN_TOTAL, Tables, read_by_class
from streamnb.model.counts.workspace import CLASS_TOTAL, EVIDENCE, Workspace
from streamnb.model.formulas.smoothing import finish_sum, start_sum, sum_smoothed_counts
from streamnb.model.jit import Struct, inline


@inline
def robust_tokens(tables: Tables, work: Workspace, feature: Struct, live_classes: int) -> int:
    """l_c = Σ_w log(1 + n_cw / s_c) over distinct tokens, where s_c = (t_c + 1/K) / (Σt + 1)"""
    classes, evidence = len(tables.class_weights), work.per_class[EVIDENCE]
    known = recall_evidence(work.memo, feature, classes, evidence)
    if known == MISSING:
        start_robust_sums(tables, work, feature, live_classes)
        known, _ = sum_smoothed_counts(tables, work, feature)
        for c in range(classes):
            finish_sum(work.per_class, c)
        remember_evidence(work.memo, feature, classes, evidence, known)
    return known


@inline
def start_robust_sums(tables: Tables, work: Workspace, feature: Struct, live_classes: int) -> None:
    classes, scale = len(tables.class_weights), tables.state[0]["scale"]
    totals = work.per_class[CLASS_TOTAL]
    total = read_by_class(tables.fields, feature["field"], TOKEN_TOTAL, scale, classes, totals)
    for c in range(classes):
        smoothing = (totals[c] + 1.0 / live_classes) / (total + 1.0)
        start_sum(work.per_class, c, scale / smoothing)
