"""From the text of a `where` to a condition. The text is only ever parsed, never run."""

import re
from functools import cache, lru_cache
from typing import Any

from vicino_core import limits
from vicino_engine.conditions.tree import (
    MIRRORED,
    SEED_PREFIX,
    Comparison,
    Condition,
    Junction,
    Value,
    rewritten,
)

_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_NUMBER = r"-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?(?![\w.])"
_SCALAR = rf"{_TEXT}|{_NUMBER}|(?i:true|false)(?![\w.])"
_VALUE = rf"{_SCALAR}|\[\s*+(?:(?:{_SCALAR})\s*+(?:,\s*+|(?=\])))*+\]"
_NAME = r"(?:seed\.)?`[^`]++`|[^\W\d][\w.]*+"
_GRAMMAR = rf"""
    ?start: either
    ?either: both (_OR both)*
    ?both: single (_AND single)*
    ?single: _NOT single -> negation
        | "(" either ")"
        | NAME -> flag
        | operand (OPERATOR | HAS | IN) operand -> comparison
        | operand _NOT (HAS | IN) operand -> negated_comparison
    ?operand: NAME | VALUE
    _OR.3: /or(?![\w.])/i
    _AND.3: /and(?![\w.])/i
    _NOT.3: /not(?![\w.])/i
    HAS.3: /has(?![\w.])/i
    IN.3: /in(?![\w.])/i
    VALUE.2: /{_VALUE}/
    NAME: /{_NAME}/
    OPERATOR: /[<>!=]=|[<>=]/
    %ignore /\s+/
"""
# Names are matched too, so that the digits in one are not taken for a value. A quote or a list that is
# not closed takes the rest, or each later one would be tried in turn.
_VALUE_OR_NAME = re.compile(rf"({_VALUE})|({_NAME}|[\"'`\[](?s:.*))")
_scalars_in = re.compile(_SCALAR).findall
_ESCAPE = re.compile(r"\\(.)")
_EXPECTED = {
    "VALUE": "a value",
    "NAME": "a name",
    "OPERATOR": "a comparison",
    "_AND": "`and`, `or`",
    "RPAR": "`)`",
}


@lru_cache(maxsize=1_024)
def parse(text: str) -> Condition:
    """The condition that a text states. A ValueError names the position of a fault, counted from 1.

    A site sends a few forms with ever new values, so each form is parsed once, with its values cut out.
    """
    literals: list[str] = []

    def cut(found: re.Match[str]) -> str:
        if found[2]:
            return found[2]
        literals.append(found[1])
        return f" {len(literals) - 1} "

    try:
        form = _parse_form(_VALUE_OR_NAME.sub(cut, text))
    except ValueError:
        return _parse(text)  # fails too, with positions in the caller's own text

    def fill(comparison: Comparison) -> Comparison:
        name, operator, others = comparison
        if type(others) is str or type(others[0]) is str:  # another field, or the truth of a bare name
            return comparison
        return Comparison(name, operator, _values_of(literals[int(others[0])]))

    return rewritten(form, fill)


def position_of(name: str, text: str) -> int:
    """Where a name first stands in a condition's text, counted from 1."""
    found = (one for one in _VALUE_OR_NAME.finditer(text) if one[2] and _name_of(one[2]) == name)
    return next(found).start() + 1


def _values_of(literal: str) -> tuple[Value, ...]:
    return tuple(map(_value_of, _scalars_in(literal)))


def _value_of(scalar: str) -> Value:
    if scalar[0] in "\"'":
        return _ESCAPE.sub(r"\1", scalar[1:-1]) if "\\" in scalar else scalar[1:-1]
    return scalar.lower() if scalar[0].isalpha() else float(scalar)


def _name_of(token: str) -> str:
    return token.replace("`", "")


@cache
def _parser() -> Any:
    # Imported late, so that only a request with a condition pays for it.
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _parse(text: str) -> Condition:
    from lark import UnexpectedCharacters, UnexpectedToken

    reading, depth, count = _parser().parse_interactive(text), 0, 0
    try:
        for token in reading.iter_parse():
            depth += (token.type == "LPAR") - (token.type == "RPAR")
            count += token.type in ("_AND", "_OR")
            if depth > limits.WHERE_NESTING:
                raise _fault(f"is nested more than {limits.WHERE_NESTING} deep", token.start_pos)
            if count >= limits.WHERE_COMPARISONS:
                raise _fault(f"has more than {limits.WHERE_COMPARISONS} comparisons", token.start_pos)
        return _condition_of(reading.feed_eof())
    except UnexpectedCharacters as error:
        cause = {"[": "a list must hold numbers or quoted texts, and end with `]`"}.get(error.char)
        cause = "a quote is not closed" if error.char in "\"'`" else cause
        raise _fault(cause or f"cannot read {error.char!r}", error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        wanted = [words for name, words in _EXPECTED.items() if name in reading.accepts()]
        is_end = error.token.type == "$END"
        found = "the end" if is_end else repr(error.token.value[:40])
        expected = " or ".join(wanted or ["`in` or `has`"])
        position = len(text) if is_end else error.token.start_pos
        raise _fault(f"expected {expected}, but found {found}", position or 0) from None


_parse_form = lru_cache(maxsize=1_024)(_parse)


def _fault(cause: str, offset: int) -> ValueError:
    return ValueError(f"{cause}, at position {offset + 1}")


def _condition_of(tree: Any) -> Condition:
    is_negated = False
    while tree.data == "negation":
        tree, is_negated = tree.children[0], not is_negated
    condition: Condition
    if tree.data in ("either", "both"):
        condition = Junction("or" if tree.data == "either" else "and", (*map(_condition_of, tree.children),))
    elif tree.data == "flag":
        condition = Comparison(_own_name(tree.children[0]), "==", ("true",))
    else:
        condition = _comparison_of(*tree.children)
    return Junction("not", (condition,)) if is_negated != (tree.data == "negated_comparison") else condition


def _comparison_of(left: Any, word: Any, right: Any) -> Comparison:
    operator: Any = {"=": "==", "in": "=="}.get(word.lower(), word.lower())
    if not _is_own_name(left) and _is_own_name(right) and operator != "has":
        left, right, operator = right, left, "has" if word.type == "IN" else MIRRORED[operator]
    return Comparison(
        _own_name(left), operator, _name_of(right) if right.type == "NAME" else _values_of(right)
    )


def _is_own_name(token: Any) -> bool:
    return bool(token.type == "NAME" and not token.startswith(SEED_PREFIX))


def _own_name(token: Any) -> str:
    if not _is_own_name(token):
        raise _fault("expected the name of one of the item's fields", token.start_pos)
    return _name_of(token)
