"""Adaptive mode: a mixture of copies h of the counts, each with its own half-life.

    P_h = softmax(e^β_h · (w_h0·log π + Σ_j w_hj·l_j / √m))
    P   = Σ_h softmax(−MIX_SHARPNESS·L)_h · P_h,  where L_h is the copy's recent log loss

Robust mode is the case of one copy, with every w fixed. In all but the first release's models, the
copy that never fades is weighted mode instead, and the others' L starts with a handicap.
"""

import math

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import Workspace
from streamnb.model.formulas.runs import in_sorted_rows, is_wary
from streamnb.model.jit import inline
from streamnb.model.settings import Formula
from streamnb.model.weights.table import WeightTable

MIX_SHARPNESS = 0.3
LOSS_DECAY = 0.99
HANDICAP = 5.0  # So that a fading copy takes over only for a lead that is more than chance.
LEAST_PROBABILITY = 1e-6  # This bounds the loss of one row.


@inline
def term_weight(tables: Tables, work: Workspace, term: int, formula: Formula) -> float:
    """The term's weight: w_0 for the prior, w_j for a field, and 1 outside adaptive mode."""
    if not formula.adaptive:
        return 1.0
    if term == 0:
        return float(tables.parameters.overall[0]["prior_weight"])
    field = work.features[term - 1]["field"]
    return 1.0 if field == MISSING else float(tables.parameters.per_field[field]["weight"])


@inline
def handicap_beside(table: WeightTable) -> float:
    """After sorted rows the fading copies hold little but the last label, and get no say."""
    state = table.state[0]
    is_new_class = state["run_is_first"] and state["run_rows"] > 1
    return math.inf if is_wary(table) or in_sorted_rows(table) or is_new_class else HANDICAP


@inline
def set_mix(copies: tuple[Tables, ...], handicap: float) -> None:
    """Set each copy's share of a prediction. The handicap adds to the loss of all but the first.

    Only the final shares are written, so threads that score side by side write the same.
    """
    least, total = math.inf, 0.0
    for copy, tables in enumerate(copies):
        least = min(least, _loss(tables, copy, handicap))
    for copy, tables in enumerate(copies):
        total += math.exp(-MIX_SHARPNESS * (_loss(tables, copy, handicap) - least))
    for copy, tables in enumerate(copies):
        share = math.exp(-MIX_SHARPNESS * (_loss(tables, copy, handicap) - least)) / total
        tables.parameters.overall[0]["mix"] = share


@inline
def _loss(tables: Tables, copy: int, handicap: float) -> float:
    return float(tables.parameters.overall[0]["loss"] + (handicap if copy else 0.0))


@inline
def note_loss(tables: Tables, probability: float) -> None:
    """L ← LOSS_DECAY·L − log P(y)"""
    overall, clipped = tables.parameters.overall[0], min(max(probability, LEAST_PROBABILITY), 1.0)
    overall["loss"] = LOSS_DECAY * overall["loss"] - math.log(clipped)
