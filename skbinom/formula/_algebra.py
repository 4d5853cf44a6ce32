"""Wilkinson and Rogers' notation: from a formula's tree to its list of terms."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from ._syntax import Node, column, parse, unique

# The expressions that are multiplied in a term. The intercept is the empty product.
type Product = tuple[Node, ...]
_OPERATORS = ("+", "-", "*", "/", ":", "^", "**", "%in%")
_BARS = ("|", "||")


@dataclass(frozen=True)
class RandomTerm:
    """lme4's ``(1 + x | a:b)``."""

    name: str
    effects: str
    """A formula for the effects that vary between groups."""
    groups: tuple[str, ...]
    """The columns or expressions whose combinations are the groups."""
    correlated: bool


@dataclass(frozen=True)
class Smooth:
    """mgcv's ``s(x, by=g)``."""

    name: str
    variables: tuple[str, ...]
    """Columns or expressions."""
    by: str | None
    options: dict[str, Any]


@dataclass
class Outline:
    """What a formula asks for, before any data are seen."""

    products: list[Product] = field(default_factory=list)
    intercept: bool = True
    offset: Node | None = None
    """Which of the products is the offset."""
    random: list[RandomTerm] = field(default_factory=list)
    smooths: list[Smooth] = field(default_factory=list)
    arguments: dict[str, Node] = field(default_factory=dict)
    """The groups of the random terms and the arguments of the smooths, by name."""

    @classmethod
    def of_columns(cls, names: Iterable[str], offset: int | None) -> Outline:
        """A term for each column."""
        nodes = [column(name) for name in names]
        return cls([(node,) for node in nodes], offset=None if offset is None else nodes[offset])


def outline(formula: str, columns: Collection[str], offset: str | None = None) -> Outline:
    """Expand a formula. A dot stands for the columns that have no other role.

    ``offset`` names a term or a column. It is added to any ``offset()``, in one last term.
    """
    if not isinstance(formula, str):
        raise TypeError(f"formula={formula!r} is not a string. Pass one like 'a + b'.")
    tree, result = parse(formula, columns), Outline()
    for node in _operands(tree):
        if node.op in _BARS:
            _add_random(result, node)
        elif node.op == "s":
            _add_smooth(result, node)
    offsets = []
    taken = {offset, *unique(node.variables for node in result.arguments.values())}
    expansion = _Expansion(formula, [name for name in columns if name not in taken])
    for product in sorted(expansion.of(tree), key=len):
        special = [node for node in product if node.op in (*_BARS, "s", "offset")]
        if special and len(product) > 1:
            raise ValueError(
                f"{special[0].text!r} cannot be part of an interaction. Add it to the formula as "
                "a term of its own."
            )
        if len(product) == 1 and (product[0].op == "offset" or product[0].name == offset):
            offsets.append(product[0])
        elif product and not special:
            result.products.append(product)
    named = {n.name for node in offsets for n in (node, *node.args[: node.op == "offset"])}
    if offset is not None and offset not in named:
        if offset not in columns:
            raise ValueError(
                f"offset={offset!r} is neither a column of X nor a term of the formula. Use one "
                f"of {list(columns)[:20]}."
            )
        offsets.append(column(offset))
    if offsets:
        result.offset = reduce(lambda a, b: Node("+", f"{a.text} + {b.text}", (a, b)), offsets)
        result.products.append((result.offset,))
    result.intercept = expansion.intercept
    return result


def _operands(node: Node) -> Iterator[Node]:
    """What the formula's own operators join, from left to right."""
    stack = [node]
    while stack:
        if (node := stack.pop()).op in _OPERATORS:
            stack.extend(reversed(node.args))
        else:
            yield node


def _add_random(result: Outline, node: Node) -> None:
    effects, grouping = node.args
    for product in _Expansion(node.text, []).of(grouping):
        groups = tuple(group.name for group in product)
        result.arguments.update(zip(groups, product, strict=True))
        name = f"{effects.text} {node.op} {':'.join(groups)}"
        if (term := RandomTerm(name, effects.text, groups, node.op == "|")) not in result.random:
            result.random.append(term)


def _add_smooth(result: Outline, node: Node) -> None:
    options = dict(node.keywords)
    by = options.pop("by", None)
    if not node.args or any(option.op != "constant" for option in options.values()):
        raise ValueError(f"Cannot read {node.text!r}. Write it like s(x), or s(x, by=g, k=10).")
    result.arguments.update({n.name: n for n in (*node.args, by) if n is not None})
    values = {key: option.value for key, option in options.items()}
    smooth = Smooth(node.text, tuple(n.name for n in node.args), by.name if by else None, values)
    if smooth not in result.smooths:
        result.smooths.append(smooth)


@dataclass
class _Expansion:
    formula: str
    dot: list[str]
    intercept: bool = True

    def of(self, node: Node, adding: bool = True) -> list[Product]:
        if node.op in ("+", "-"):
            return self._sum(node, adding)
        if node.op == ".":
            return [(column(name),) for name in self.dot]
        if node.op == "constant" and node.value in (0, 1):
            self.intercept = bool(node.value) == adding
            return [()] if node.value else []
        if node.op not in _OPERATORS:
            return [(node,)]
        left = self.of(node.args[0], adding)
        if node.op in ("^", "**"):
            return reduce(_interacted, [left] * min(self._order(node), len(left) or 1))
        right = self.of(node.args[1], adding)
        if node.op == "*":
            return _crossed(left, right)
        if node.op == "/":
            return _distinct([*left, *_interacted([sum(left, ())], right)])
        return _interacted(left, [sum(right, ())] if node.op == "%in%" else right)

    def _sum(self, node: Node, adding: bool) -> list[Product]:
        # A loop, since a sum may have more terms than Python allows nested calls.
        parts = []
        while node.op in ("+", "-") and len(node.args) == 2:
            parts.append((node.op, node.args[1]))
            node = node.args[0]
        parts.append((node.op, node.args[0]) if node.op in ("+", "-") else ("+", node))
        products: dict[frozenset[str], Product] = {}
        for sign, part in reversed(parts):
            for product in self.of(part, adding == (sign == "+")):
                if sign == "+":
                    products.setdefault(_key(product), product)
                else:
                    products.pop(_key(product), None)
        return list(products.values())

    def _order(self, node: Node) -> int:
        order = node.args[1].value
        if not isinstance(order, int) or order < 1:
            raise ValueError(
                f"Cannot read the formula {self.formula!r}: outside a call, {node.op} takes the "
                f"order of the interactions. For a power, write I({node.text})."
            )
        return order


def _key(product: Product) -> frozenset[str]:
    return frozenset(node.name for node in product)


def _distinct(products: Iterable[Product]) -> list[Product]:
    first: dict[frozenset[str], Product] = {}
    for product in products:
        first.setdefault(_key(product), product)
    return list(first.values())


def _interacted(left: list[Product], right: list[Product]) -> list[Product]:
    return _distinct(tuple({n.name: n for n in (*a, *b)}.values()) for a in left for b in right)


def _crossed(left: list[Product], right: list[Product]) -> list[Product]:
    return _distinct([*left, *right, *_interacted(left, right)])
