"""The text of a formula as a tree. The grammar is R's, with Python's spellings allowed too."""

import ast
import math
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(
    r"""\s*(?:
    (?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?(?![\w.]))
    | (?P<name>(?:\w+::)?[\w.]+) | (?P<quoted>`[^`]*`)
    | (?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    | (?P<symbol>%in%|%/%|%%|\*\*|//|[<>=!]=|&&|\|\||\S))""",
    re.VERBOSE,
)
_OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SPECIAL, _RANGE, _SIGN, _POWER, _ATOM = range(1, 12)
_PRECEDENCE = {
    **dict.fromkeys(["|", "||", "or"], _OR),
    **dict.fromkeys(["&", "&&", "and"], _AND),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARE),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%"], _PRODUCT),
    **dict.fromkeys(["%in%", "%%", "%/%"], _SPECIAL),
    ":": _RANGE,
    **dict.fromkeys(["^", "**"], _POWER),
}
_CONSTANTS = {
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
    **dict.fromkeys(["NULL", "None"], None),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["NA", "NaN", "np.nan"], math.nan),
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    "np.e": math.e,
    **{name: name for name in ("int", "float", "bool", "str")},
    "np.float64": "float",
    "np.int64": "int",
}
# Names of contrasts, which may stand without parentheses.
CONTRAST = re.compile(r"contr\.\w+|Treatment|Sum|Helmert|Poly|Diff")


@dataclass(frozen=True, eq=False)
class Node:
    """An operator or a function with its arguments, or else a "column" or a "constant"."""

    op: str
    text: str
    """In a standard spelling, which names the model's columns."""
    args: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()
    value: Any = None
    """The name of a column or of a "method", or the constant."""
    precedence: int = _ATOM

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.args, *(node for _, node in self.keywords))

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return (self.value,) if self.op == "column" else unique(n.variables for n in self.children)

    @property
    def name(self) -> str:
        return self.value if self.op == "column" and self.text[0] == "`" else self.text


def unique(groups: Iterable[Iterable[Any]]) -> tuple[Any, ...]:
    """The members of all the groups, once each, in order of appearance."""
    return tuple(dict.fromkeys(member for group in groups for member in group))


def column(name: str) -> Node:
    return Node("column", f"`{name}`", value=name)


def parse(formula: str, columns: Container[str]) -> Node:
    """The columns are needed to tell a name such as ``age.years`` from ``age.mean``."""
    return _Parser(formula, columns).whole()


class _Parser:
    """Precedence climbing."""

    def __init__(self, formula: str, columns: Container[str]) -> None:
        self.formula, self.columns = formula, columns
        found = [(m.lastgroup or "", m[0].strip()) for m in _TOKEN.finditer(formula)]
        self.tokens = [("end", ""), ("end", ""), *reversed(found)]

    def fail(self, cause: str) -> ValueError:
        return ValueError(f"Cannot read the formula {self.formula!r}: {cause}")

    def unexpected(self, text: str) -> ValueError:
        if text == "~":
            return self.fail("give only the right-hand side, and pass the response as y.")
        return self.fail(
            f"{text!r} is out of place. Put back-ticks around a column name with spaces or signs."
            if text
            else "it ends too soon. Complete its last term, and close every parenthesis."
        )

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead][1]

    def accept(self, text: str) -> bool:
        return self.peek() == text and bool(self.tokens.pop())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(self.peek())

    def whole(self) -> Node:
        self.accept("~")
        if self.has_response():
            raise self.unexpected("~")
        node = self.expression()
        self.expect("")
        return node

    def has_response(self) -> bool:
        """Whether a tilde follows an operand, and so is not Python's "not"."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        return any(a[1] == "~" and (b[0] != "symbol" or b[1] == ")") for a, b in pairs)

    def expression(self, least: int = _OR) -> Node:
        left = self.prefixed()
        while (precedence := _PRECEDENCE.get(op := self.peek(), 0)) >= least:
            self.tokens.pop()
            is_power = precedence == _POWER
            right = self.expression(precedence + (not is_power))
            if precedence == left.precedence == _COMPARE and op not in ("==", "!="):
                raise self.fail("comparisons cannot be chained. Join them with &.")
            sides = (
                _wrapped(left, precedence + is_power),
                _wrapped(right, precedence + (not is_power)),
            )
            text = (op if op in ("^", ":") else f" {op} ").join(sides)
            left = Node(op, text, (left, right), precedence=precedence)
        return left

    def prefixed(self) -> Node:
        op = self.peek()
        if op not in ("-", "+", "~", "!", "not") or (op == "not" and op in self.columns):
            return self.suffixed(self.atom())
        self.tokens.pop()
        precedence = _NOT if op in ("!", "not") else _SIGN
        operand = self.expression(precedence)
        text = op + " " * (op == "not") + _wrapped(operand, _SIGN)
        return Node(op if op in "+-" else "!", text, (operand,), precedence=precedence)

    def atom(self) -> Node:
        kind, text = self.tokens.pop()
        if kind == "number":
            number = text.rstrip("L")
            value = float(number) if re.search("[.eE]", number) else int(number)
            return Node("constant", repr(value), value=value)
        if kind == "string":
            return Node("constant", repr(value := ast.literal_eval(text)), value=value)
        if kind == "quoted":
            return self.column(text[1:-1], text)
        if kind == "name":
            return self.named(text)
        if text == "(":
            args, _, listed = self.arguments(")")
            return args[0] if len(args) == 1 else Node("c", f"({listed})", args)
        if text == "[":
            args, _, listed = self.arguments("]")
            return Node("list", f"[{listed}]", args)
        if text == "{":
            return self.braced()
        raise self.unexpected(text)

    def braced(self) -> Node:
        """``{x + 1}``, which is short for ``I(x + 1)``, or a dictionary."""
        if self.tokens[-1][0] == "name" or ":" not in (self.peek(1), self.peek(2)):
            args, _, listed = self.arguments("}")
            return Node("I", listed, args) if len(args) == 1 else Node("c", f"{{{listed}}}", args)
        pairs = []
        while not self.accept("}"):
            key = self.prefixed()
            self.expect(":")
            pairs.append((key, self.expression()))
            self.accept(",")
        listed = ", ".join(f"{key.text}: {value.text}" for key, value in pairs)
        return Node("dict", f"{{{listed}}}", tuple(node for pair in pairs for node in pair))

    def column(self, name: str, text: str) -> Node:
        if name not in self.columns:
            raise ValueError(
                f"The formula {self.formula!r} reads {name!r}, which is not a column of X. Check "
                "its spelling, and put back-ticks around a name with spaces or signs."
            )
        return Node("column", text, value=name)

    def named(self, text: str) -> Node:
        name, is_call = re.sub(r"^numpy\.", "np.", text.rpartition("::")[2]), self.peek() == "("
        if text == ".":
            return Node(".", ".")
        if text in self.columns and not is_call:
            return self.column(text, text)
        if name in _CONSTANTS and not is_call:
            return Node("constant", text, value=_CONSTANTS[name])
        if not re.match(r"(np|contr|as|is)\.", name):
            for dot in reversed([m.start() for m in re.finditer(r"\.", text)]):
                if text[:dot] in self.columns:
                    return self.method(self.column(text[:dot], text[:dot]), text[dot + 1 :])
        if not self.accept("("):
            return Node(name, text) if CONTRAST.fullmatch(name) else self.column(text, text)
        args, keywords, listed = self.arguments(")")
        if name == "Q" and len(args) == 1:
            return self.column(args[0].value, f"Q({listed})")
        return Node(name, f"{text}({listed})", args, keywords)

    def method(self, owner: Node, name: str) -> Node:
        text = f"{_wrapped(owner, _ATOM)}.{name}"
        if not self.accept("("):
            return Node("method", text, (owner,), value=name)
        args, keywords, listed = self.arguments(")")
        if name == "astype" and listed == "'category'":
            return Node("factor", f"{text}({listed})", (owner,))
        return Node("method", f"{text}({listed})", (owner, *args), keywords, name)

    def suffixed(self, node: Node) -> Node:
        while True:
            if self.tokens[-1][0] == "name" and self.peek().startswith("."):
                node = self.method(node, self.tokens.pop()[1][1:])
            elif node.op == "method" and node.value == "str" and self.accept("["):
                node = self.characters(node)
            else:
                return node

    def characters(self, node: Node) -> Node:
        """``.str[0]`` or ``.str[:2]``."""
        inside = ""
        while self.peek() not in ("]", ""):
            inside += self.tokens.pop()[1]
        self.expect("]")
        if not re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?", inside):
            raise self.unexpected(inside)
        ends = (Node("constant", v, value=int(v) if v else None) for v in inside.split(":"))
        name = "str.slice" if ":" in inside else "str.get"
        return Node("method", f"{node.text}[{inside}]", (*node.args, *ends), value=name)

    def arguments(self, end: str) -> tuple[tuple[Node, ...], tuple[tuple[str, Node], ...], str]:
        """Those by position, those by keyword, and the text of them all."""
        args, keywords, texts = [], [], []
        while not self.accept(end):
            if self.peek(1) == "=":
                keyword = self.tokens.pop()[1]
                self.expect("=")
                keywords.append((keyword, self.expression()))
                texts.append(f"{keyword}={keywords[-1][1].text}")
            else:
                args.append(self.expression())
                texts.append(args[-1].text)
            if self.peek() != end:
                self.expect(",")
        return tuple(args), tuple(keywords), ", ".join(texts)


def _wrapped(node: Node, least: int) -> str:
    # A comparison keeps its parentheses beside & and |, where Python needs them.
    is_bare = node.precedence >= least and node.precedence != _COMPARE
    return node.text if is_bare else f"({node.text})"
