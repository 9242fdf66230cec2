"""What an unquoted YAML scalar means to Kubernetes: YAML 1.1, without timestamps, base 60 or `=`."""

import math
import re
from typing import Any

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def resolve(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        body = digits.lstrip("+-")
        return int(digits, 8 if body.startswith("0") and body.isdigit() else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way to JSON, kubectl turns 1.0 into 1.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def key_text(key: Any) -> str:
    """JSON has only string keys."""
    if isinstance(key, str):
        return key
    return "null" if key is None else str(key).lower()
