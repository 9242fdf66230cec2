"""Resolves unquoted YAML scalars as Kubernetes does: by YAML 1.1, without its timestamp, base-60 and `=` types."""

import math
import re
from typing import Any

_KEYWORDS: dict[str, bool | None] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def resolve_scalar(text: str) -> Any:
    """Return the boolean, null, number or string that the unquoted text stands for."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        unsigned = digits.lstrip("+-")
        is_octal = unsigned.startswith("0") and unsigned.isdigit()
        return int(digits, 8 if is_octal else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl turns 1.0 into 1 when it converts YAML to JSON.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def key_text(key: Any) -> str:
    """Return a mapping's key as a string, because JSON allows only string keys."""
    if isinstance(key, str):
        return key
    return "null" if key is None else str(key).lower()
