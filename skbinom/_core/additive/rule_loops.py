"""Compiled passes for rules. Importing this module loads Numba.

A rule is up to ``depth`` conditions, each a column, the ends of an interval, and 1 if the value
must be inside it or 0 if outside. Unused conditions have the column -1. The rows that a rule holds
for are bits, 32 to a word.
"""

import numpy as np

from ..._typing import Array
from ..compiling import compiled

WORD = 32
# A node is not split if it has fewer rows.
_FEWEST_ROWS = 6
# The values of this many rows stay in cache while every rule is visited.
_RUN = 512
# What is kept of a node of a tree.
_START, _STOP, _LEVEL, _URGENCY = range(4)


@compiled(fastmath=True)
def grow_tree(
    ranks: Array,
    tops: Array,
    score: Array,
    weights: Array,
    prior_weight: float,
    draws: Array,
    rules: Array,
    bits: Array,
) -> int:
    """Fill ``rules`` and ``bits``, which are blank, with one tree's nodes. Returns their number.

    ``ranks`` has a row for each column, and ``tops`` is each one's greatest rank that is in order:
    -1 for a factor. The node with the greatest absolute scores is split first, at the best of some
    random cuts (Geurts, Ernst and Wehenkel, 2006), which its layer of ``draws`` sets.
    """
    root, depth, count = len(rules) - 1, rules.shape[1], 0
    nodes, work = np.zeros((len(rules), 4)), np.empty((2, len(score)), np.uint32)
    order, spare = work[0], work[1]
    for i in range(len(order)):
        order[i] = i
    nodes[root, _STOP], nodes[root, _URGENCY] = len(score), 1.0
    for layer in range(len(draws)):
        parent = root
        for k in range(count):
            parent = k if nodes[k, _URGENCY] > nodes[parent, _URGENCY] else parent
        if nodes[parent, _URGENCY] == 0:
            break
        start, level = int(nodes[parent, _START]), int(nodes[parent, _LEVEL])
        nodes[parent, _URGENCY], rows = 0.0, order[start : int(nodes[parent, _STOP])]
        column, low, high = _best_cut(ranks, tops, score, weights, prior_weight, draws[layer], rows)
        if column < 0:
            continue
        inside = _partition(ranks[column], low, high, rows, spare)
        for side, first, last in ((1, 0, inside), (0, inside, len(rows))):
            _copy(rules[parent].reshape(-1), rules[count].reshape(-1))
            new, total, words = rules[count, level], 0.0, bits[count]
            new[0], new[1], new[2], new[3] = column, low, high, side
            for i in rows[first:last]:
                words[i >> 5] |= np.uint32(1) << (i & 31)
                total += abs(score[i])
            node = nodes[count]
            node[_START], node[_STOP], node[_LEVEL] = start + first, start + last, level + 1
            node[_URGENCY] = total if level + 1 < depth and last - first >= _FEWEST_ROWS else 0.0
            count += 1
    return count


@compiled()
def _partition(values: Array, low: float, high: float, rows: Array, spare: Array) -> int:
    """Move the rows inside an interval to the front, in order, and count them."""
    inside = outside = 0
    for i in rows:
        is_inside = (low <= values[i]) & (values[i] <= high)
        rows[inside], spare[outside] = i, i
        inside, outside = inside + is_inside, outside + 1 - is_inside
    _copy(spare[:outside], rows[inside:])
    return inside


@compiled()
def _copy(source: Array, target: Array) -> None:
    """Numba takes seconds to compile an assignment to a slice."""
    for i in range(len(source)):
        target[i] = source[i]


@compiled(fastmath=True)
def _best_cut(
    ranks: Array,
    tops: Array,
    score: Array,
    weights: Array,
    prior_weight: float,
    draws: Array,
    rows: Array,
) -> tuple[int, float, float]:
    """Each draw picks a row, to cut below, above or at its value. One under 0 skips the column."""
    work = np.empty((3, len(rows)), np.float32)
    values, scores, sizes = work[0], work[1], work[2]
    total = size = 0.0
    for r in range(len(rows)):
        scores[r], sizes[r] = score[rows[r]], weights[rows[r]]
        total, size = total + scores[r], size + sizes[r]
    best, found = total * total / (size + prior_weight) + 1e-4, (-1, 0.0, 0.0)
    for j in range(len(ranks)):
        if draws[j, 0] < 0:
            continue
        for r in range(len(rows)):
            values[r] = ranks[j, rows[r]]
        for t in range(draws.shape[1]):
            pick = int(2 * len(rows) * draws[j, t])
            low = high = values[pick >> 1]
            if high <= tops[j]:
                low, high = (low, tops[j]) if pick & 1 else (np.float32(0), high)
            own = weight = np.float32(0)
            for r in range(len(rows)):
                is_inside = np.float32((low <= values[r]) & (values[r] <= high))
                own, weight = own + is_inside * scores[r], weight + is_inside * sizes[r]
            gain = own * own / (weight + prior_weight)
            gain += (total - own) * (total - own) / (size - weight + prior_weight)
            if gain > best:
                best, found = float(gain), (j, float(low), float(high))
    return found


@compiled(fastmath=True)
def descend(
    rules: Array,
    bits: Array,
    coefficients: Array,
    score: Array,
    weights: Array,
    eta: Array,
    penalty: tuple[float, float, float, float],
) -> int:
    """One pass of coordinate descent in the working model, which moves ``score`` and ``eta``.

    The rules that keep a coefficient move to the front, and their number is returned.
    """
    threshold, prior_weight, easing, ridge = penalty
    count = 0
    for k in range(len(rules)):
        words, old = bits[k], coefficients[k]
        total = size = np.float32(0)
        for w in range(len(words)):
            if words[w]:
                for b in range(WORD):
                    holds, i = _bit(words[w], b), WORD * w + b
                    total, size = total + holds * score[i], size + holds * weights[i]
        pull = total + size * old
        cost = threshold * np.sqrt(size + prior_weight) / (1 + easing * abs(old))
        new = (pull - min(max(pull, -cost), cost)) / (size + ridge)
        # The working model holds only so far.
        step = np.float32(min(max(new - old, -1.0), 1.0))
        if step:
            for w in range(len(words)):
                if words[w]:
                    for b in range(WORD):
                        move, i = step * _bit(words[w], b), WORD * w + b
                        score[i] -= move * weights[i]
                        eta[i] += move
        if new:
            if count < k:
                _copy(rules[k].reshape(-1), rules[count].reshape(-1))
                _copy(words, bits[count])
            coefficients[count] = old + step
            count += 1
    return count


@compiled(fastmath={"contract", "reassoc"})
def add_rules(x: Array, rules: Array, coefficients: Array, out: Array, counts: Array) -> None:
    """Add each rule's row of coefficients to the columns of ``out`` at which it holds.

    ``x`` has a row for each column. ``counts`` gains the number of those for each rule.
    """
    for start in range(0, x.shape[1], _RUN):
        holds = np.empty(min(_RUN, x.shape[1] - start))
        for k in range(len(rules)):
            for level in range(rules.shape[1]):
                column, low, high, side = rules[k, level]
                if column >= 0:
                    values, wanted = x[int(column), start:], side > 0
                    for i in range(len(holds)):
                        is_met = ((low <= values[i]) & (values[i] <= high)) == wanted
                        holds[i] = (holds[i] if level else 1.0) if is_met else 0.0
            for b in range(len(out)):
                if coefficients[k, b]:
                    sums, value = out[b, start:], coefficients[k, b]
                    for i in range(len(holds)):
                        sums[i] += value * holds[i]
            counts[k] += holds.sum()


@compiled(inline="always")
def _bit(word: np.uint32, place: int) -> np.float32:
    return np.float32(np.int32(np.uint32(word >> np.uint32(place)) & np.uint32(1)))
