"""Reads the Go template syntax of a Helm template. An "action" is Go's word for anything between {{ and }}."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_STRING = r""""(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])*'"""
TEMPLATE_ACTION = re.compile(rf"\{{\{{(?:-?\s*/\*.*?\*/\s*-?|(?:{_STRING}|[^\"`'])*?)\}}\}}", re.S)
# A masked template has this filler character in place of each character of an action that outputs a value.
MASK_CHARACTER = "\u24cd"

_OPENS_A_BLOCK = re.compile(r"\{\{-?\s*(if|with|range|define|block)\b")
_ELSE = re.compile(r"\{\{-?\s*else\b")
_END = re.compile(r"\{\{-?\s*end\b")
# A comment, an assignment, or an action that outputs whole lines.
_OUTPUTS_NO_SCALAR = re.compile(r"\{\{-?\s*(/\*|\$\w+\s*:?=)|.*\bn?indent\b", re.S)
_LINE_OF_ONLY_ACTIONS = re.compile(rf"^( *)[\0{MASK_CHARACTER}]([\0{MASK_CHARACTER} ]*\r?)$", re.M)
# Only the first group captures identifiers. The other alternatives skip comments and string or number literals.
_TOKEN = re.compile(
    rf'((?:include|template|define)\s+"[^"]*"|(?:n?indent|trunc)\s+\d+|[A-Za-z_]\w*)|/\*.*?\*/|{_STRING}|\d[\w.+-]*',
    re.S,
)
_YAML_KEY = re.compile(r"^[ -]*([A-Za-z][\w./-]*):(?!\S)", re.M)
# The group matches a dot that stands for the current context, as in `.Values`, unless it is inside a string.
_CONTEXT_DOT = re.compile(rf"{_STRING}|(?<![\w)$])(\.)(?!\d)")


@dataclass(eq=False)
class Block:
    """An `if`, `with`, `range` or `define`, with its `else` and `end` actions."""

    keyword: str
    opening: re.Match[str]
    else_actions: list[re.Match[str]] = field(default_factory=list)
    closing: re.Match[str] | None = None


# The blocks that enclose a position in a template, outermost first. Each block is paired with the index of the branch
# that contains the position: 0 for the first branch, 1 after the first `else`, and so on.
Scope = tuple[tuple[Block, int], ...]


def blocks_and_scopes(actions: Sequence[re.Match[str]]) -> tuple[list[Block], list[Scope]]:
    """Return a template's blocks and its scopes. Scope 0 precedes the first action, and scope N follows action N."""
    blocks: list[Block] = []
    scopes: list[Scope] = [()]
    for action in actions:
        scope = scopes[-1]
        if opening := _OPENS_A_BLOCK.match(action[0]):
            blocks.append(Block(opening[1], action))
            scope = (*scope, (blocks[-1], 0))
        elif scope and _ELSE.match(action[0]):
            block, _ = scope[-1]
            block.else_actions.append(action)
            scope = (*scope[:-1], (block, len(block.else_actions)))
        elif scope and _END.match(action[0]):
            block, _ = scope[-1]
            block.closing = action
            scope = scope[:-1]
        scopes.append(scope)
    return blocks, scopes


def mask_actions(template: str) -> str:
    """Replace the actions with filler, keeping all offsets, so that the template parses as YAML.

    A line that contains only actions becomes a comment.
    """

    def mask(action: re.Match[str]) -> str:
        is_blank = any(pattern.match(action[0]) for pattern in (_OPENS_A_BLOCK, _ELSE, _END, _OUTPUTS_NO_SCALAR))
        first_line, newline, other_lines = action[0].partition("\n")
        # Use NUL instead of a space for now, so that a line of actions can be distinguished from a blank line.
        masked_first_line = re.sub("[^\r]", "\0" if is_blank else MASK_CHARACTER, first_line)
        return masked_first_line + newline + re.sub("[^\r\n]", "\0", other_lines)

    return _LINE_OF_ONLY_ACTIONS.sub(r"\1#\2", TEMPLATE_ACTION.sub(mask, template)).replace("\0", " ")


def could_render_as(masked_scalar: str, rendered: str) -> bool:
    """Return True if some output of the scalar's actions would give the rendered text."""
    literal_parts = re.split(f"{MASK_CHARACTER}+", masked_scalar)
    return bool(re.fullmatch(".*".join(re.escape(part) for part in literal_parts), rendered))


def as_one_expression(scalar: str) -> str:
    """Turn a template's scalar, such as `{{ .Release.Name }}-tls`, into an expression that gives the same text."""
    pieces = re.split(r"\{\{-?\s*(.*?)(?:\s*\|\s*s?quote)?\s*-?\}\}", scalar.strip("\"'"))
    # re.split alternates between literal text and the code of an action.
    terms = [f"({piece})" if index % 2 else json.dumps(piece) for index, piece in enumerate(pieces) if piece]
    return terms[0] if len(terms) == 1 else f"(print {' '.join(terms)})"


def with_root_context(action: str) -> str:
    """Replace `.Values` with `$.Values`, and so on. Inside `with` and `range`, only `$` refers to the root context."""

    def replace_dot(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return "$." if action[match.end()].isalpha() else "$"

    return _CONTEXT_DOT.sub(replace_dot, action)


def keys_and_identifiers(template: str) -> list[str]:
    """Return a template's YAML keys and identifiers, which are safe to publish.

    Literals are omitted as possible secrets.
    """
    identifiers = [name for action in TEMPLATE_ACTION.findall(template) for name in _TOKEN.findall(action)]
    return [*identifiers, *_YAML_KEY.findall(TEMPLATE_ACTION.sub("", template))]
