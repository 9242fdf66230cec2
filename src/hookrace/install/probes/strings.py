"""A string that fits a schema's format, pattern and length."""

import random
import re
import warnings
from collections.abc import Iterator

from rstr.xeger import Xeger

from hookrace.core.kube import Object

_FORMATS = {
    "date-time": "2020-01-01T00:00:00Z",
    "datetime": "2020-01-01T00:00:00Z",
    "date": "2020-01-01",
    "duration": "1s",
    "byte": "cHJvYmU=",
    "uri": "https://probe.invalid",
    "email": "probe@probe.invalid",
    "hostname": "probe.invalid",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "cidr": "192.0.2.0/24",
    "mac": "02:00:00:00:00:01",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid3": "00000000-0000-3000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
    "uuid5": "00000000-0000-5000-8000-000000000000",
}
# Kubernetes' own CEL functions, which cannot be evaluated here, say what a string is.
_FUNCTIONS = {"isURL(": "uri", "isCIDR(": "cidr", "isIP(": "ipv4", "duration(": "duration"}
_USUAL = ("probe", "1", "1s", "probe.invalid", "/probe", "https://probe.invalid", "192.0.2.1", "192.0.2.0/24")
# RE2's classes that Python lacks.
_CLASSES = {
    "[:alpha:]": "a-zA-Z",
    "[:alnum:]": "a-zA-Z0-9",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
    r"\p{L}": r"\w",
    r"\p{N}": r"\d",
    r"\z": "$",
}


class _Sparing(random.Random):
    """Repeats at most `extra` more than a pattern demands. rstr would go to 100 at every level."""

    extra = 0

    def randint(self, a: int, b: int) -> int:
        return min(a + self.extra, b)


def string_for(schema: Object) -> str:
    least, most = schema.get("minLength", 0), schema.get("maxLength", 1000)
    rules = str(schema.get("x-kubernetes-validations", ""))
    form = schema.get("format") or next((name for call, name in _FUNCTIONS.items() if call in rules), "")
    usual = [_FORMATS[form]] if form in _FORMATS else []
    usual += [each.ljust(min(least, 10_000), each[-1])[:most] for each in _USUAL]
    pattern = schema.get("pattern", "")
    for theirs, ours in _CLASSES.items():
        pattern = pattern.replace(theirs, ours)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            fitting = (each for each in _candidates(usual, pattern, least) if least <= len(each) <= most)
            return next((each for each in fitting if re.search(pattern, each)), usual[0])
        except (re.error, KeyError, ValueError, IndexError, OverflowError):
            return usual[0]


def _candidates(usual: list[str], pattern: str, least: int) -> Iterator[str]:
    yield from usual
    source = _Sparing(0)
    for extra in (0, 0, 0, 1, 1, 1, 2, 3, min(least, 16)):
        source.extra = extra
        yield Xeger(source).xeger(pattern)
