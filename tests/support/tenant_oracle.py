"""Tenants the slow, obvious way: one more robust model for each, beside the shared one."""

import math
from collections import defaultdict

from tests.support import oracle
from tests.support.oracle import Robust, softmax, text_of
from tests.support.weighted_oracle import Weighted

FIELD = "customer"


def split(row):
    """The row's tenant or None, and its other fields."""
    tenant = row.get(FIELD)
    rest = {name: value for name, value in row.items() if name != FIELD}
    return None if tenant in (None, "") else text_of(tenant), rest


def count(examples, **settings):
    """As `oracle.count`, with each tenant's own fields too."""
    by_tenant = defaultdict(list)
    for row, *rest in examples:
        tenant, fields = split(row)
        by_tenant[tenant].append((fields, *rest))
    cells = oracle.count([each for own in by_tenant.values() for each in own], **settings)
    for tenant in by_tenant.keys() - {None}:
        own = oracle.count(by_tenant[tenant], **settings)
        for label, weight in own.pop("classes").items():
            cells["token_rows"][(tenant, FIELD), label] = weight
        for name, table in own.items():
            cells[name] |= {((tenant, field), *key): n for (field, *key), n in table.items()}
    return cells


class Own(Robust):
    """A tenant's counts, which are read over all the classes and with the shared prior."""

    def __init__(self, shared):
        super().__init__()
        self.shared = shared

    def _prior(self):
        rows = self.tables["classes"]
        return {c: (rows[c] + p) / (rows.total() + 1) for c, p in self.shared._prior().items()}

    def evidence(self, row):
        """By field, that of each value which the tenant has had."""
        self.tables["classes"].update(dict.fromkeys(self.shared.tables["classes"], 0))
        of = {float: self._of_number, dict: self._of_tokens}
        return {field: list(of[type(value)](field, value)) for field, value in self.read(row)}


class Shared(Robust):
    """A wary model adds the tenant's terms with no weights."""

    def __init__(self):
        super().__init__()
        self.added = defaultdict(float)

    def _scores(self, row):
        scores = super()._scores(row)
        return scores and {c: z + math.exp(self.beta) * self.added[c] for c, z in scores.items()}


class Tenanted(Weighted):
    STARTS = Weighted.STARTS | {"lift": 1.0}

    def __init__(self):
        super().__init__()
        self.robust, self.tenants = Shared(), {}

    def probabilities(self, row):
        self.tenant, row = split(row)
        is_informed = self._weigh(row)
        if self.credit < 0:
            is_informed = scores = self.robust._scores(row)
        else:
            scores = {c: math.exp(self.moved["beta"]) * z for c, z in self.z.items()}
        return (
            softmax(scores) if is_informed else self.tenants.get(self.tenant, self.robust)._prior()
        )

    def learn(self, row, label):
        self.tenant, row = split(row)
        super().learn(row, label)
        if self.tenant:
            self.tenants.setdefault(self.tenant, Own(self.robust)).add(row, label)

    def _weigh(self, row):
        is_informed = super()._weigh(row)
        self.robust.added.clear()
        self.own = None
        if (own := self.tenants.get(self.tenant)) is None:
            return is_informed
        prior, evidence = self.robust._prior(), own.evidence(row)
        root = math.sqrt(sum(map(len, evidence.values())))
        terms = {
            ("own", field): {c: sum(each[c] for each in values) / root for c in prior}
            for field, values in evidence.items()
            if values
        }
        self.own = {c: sum(term[c] for term in terms.values()) for c in prior}
        terms["lift"] = {c: math.log(p / prior[c]) for c, p in own._prior().items()}
        self.terms |= terms
        gamma = math.exp(self.moved["gamma"])
        self.shared = {c: self.z[c] - gamma * self.bracket[c] - self.moved["b", c] for c in prior}
        for c in prior:
            added = sum((self._start(w) + self.moved[w]) * term[c] for w, term in terms.items())
            self.bracket[c] += added
            self.z[c] += gamma * added + self.moved["shared"] * self.shared[c]
            self.z[c] += self.moved["tenant", self.tenant] * self.own[c]
            self.robust.added[c] = terms["lift"][c] + self.own[c]
        return is_informed

    def _descend(self, g, y):
        super()._descend(g, y)
        if self.own:
            d = sum(g[c] * self.shared[c] for c in g)
            self._step("shared", d, most=10_000, limits=(-1, 100))
        if self.own and abs(d := sum(g[c] * self.own[c] for c in g)) > 0.001:
            self._step(("tenant", self.tenant), d, rate=0.1, limits=(0, math.inf))
