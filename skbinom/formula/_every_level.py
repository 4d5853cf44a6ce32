"""A model's columns with one for every level, whatever the references and contrasts."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._typing import Array
from ._contrasts import Coding
from ._layout import Term
from ._predictors import Predictor
from ._products import Product


def with_every_level(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """The terms, each as one product in which no factor has a reference."""
    found, start = [], 0
    for term in terms:
        products = (_whole(term),) if term.products else ()
        columns = range(start, start := start + sum(product.width for product in products))
        found.append(replace(term, columns=columns, products=products))
    return tuple(found)


def _whole(term: Term) -> Product:
    """A flag is split in two only where the model does that itself."""
    used = [pair for p in term.products for pair in zip(p.predictors, p.codings, strict=True)]

    def coding(part: Predictor) -> Coding:
        if part.kind == "factor":
            return Coding.indicators(part.levels)
        own = [coding for predictor, coding in used if predictor is part]
        is_split = len(own) < len(term.products) or any(len(c.labels) > 1 for c in own)
        return Coding.indicators(part.levels) if part.kind == "flag" and is_split else part.coding

    return Product(term.parts, tuple(map(coding, term.parts)))


def coding_of(term: Term) -> tuple[Any, Array]:
    """The sparse matrix that takes a term's coefficients to those of `with_every_level`, and
    columns that span what it does not reach."""
    whole = _whole(term)

    def table(product: Product, part: Predictor, every: Coding) -> Any:
        size = len(every.labels)
        coding = dict(zip(product.predictors, product.codings, strict=True)).get(part)
        if coding is None:
            return sparse.csr_array(np.ones((size, 1)))
        if len(coding.labels) == size:
            return sparse.eye_array(size, format="csr")
        return coding.rows(np.zeros(size))[:size]

    pairs = list(zip(whole.predictors, whole.codings, strict=True))
    tables = ([table(product, *pair) for pair in pairs] for product in term.products)
    pieces = [reduce(lambda fast, slow: sparse.kron(slow, fast, "csr"), each) for each in tables]
    coding = sparse.hstack(pieces, format="csr")
    coding.eliminate_zeros()
    if coding.nnz > coding.shape[1]:
        return coding, linalg.null_space(coding.toarray().T)
    cells = np.arange(whole.width)
    return coding, 1.0 * (cells[:, None] == cells[np.diff(coding.indptr) == 0])
