"""Makes a string that fits a schema's format, pattern and length."""

import itertools
import random
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from rstr.xeger import Xeger

from hookrace.core.kube import Object

_MAX_LENGTH = 10_000
_EXAMPLES_BY_FORMAT = {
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
# Kubernetes' own CEL functions cannot be evaluated here, but a rule that calls one shows the string's format.
_FORMATS_BY_CEL_FUNCTION = {"isURL(": "uri", "isCIDR(": "cidr", "isIP(": "ipv4", "duration(": "duration"}
_COMMON_STRINGS = ("probe", "1", "1s", "probe.invalid", "/probe", "https://probe.invalid", "192.0.2.1", "192.0.2.0/24")
# Go regular expression syntax that Python lacks, and the Python equivalent.
_PYTHON_EQUIVALENTS = {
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


class _FewRepeats(random.Random):
    """A random source that limits rstr to `extra` repetitions above a pattern's minimum.

    By default, rstr repeats up to 100 times at every nesting level, which produces huge strings.
    """

    extra = 0

    def randint(self, a: int, b: int) -> int:
        return min(a + self.extra, b)


def string_for(schema: Object) -> str:
    """Return a string that fits the schema, or a best guess if none is found."""
    min_length, max_length = schema.get("minLength", 0), schema.get("maxLength", 1000)
    candidates = [text.ljust(min(min_length, _MAX_LENGTH), text[-1])[:max_length] for text in _COMMON_STRINGS]
    if format_example := _EXAMPLES_BY_FORMAT.get(_format_of(schema)):
        candidates.insert(0, format_example)
    pattern = schema.get("pattern", "")
    for go_syntax, python_syntax in _PYTHON_EQUIVALENTS.items():
        pattern = pattern.replace(go_syntax, python_syntax)
    # Python may warn about a pattern that is valid in Go, or reject it.
    with warnings.catch_warnings(), suppress(re.error, KeyError, ValueError, IndexError, OverflowError):
        warnings.simplefilter("ignore")
        for candidate in itertools.chain(candidates, _generated_strings(pattern, min_length)):
            if min_length <= len(candidate) <= max_length and re.search(pattern, candidate):
                return candidate
    return candidates[0]


def _format_of(schema: Object) -> str:
    rules = str(schema.get("x-kubernetes-validations", ""))
    implied = [name for function, name in _FORMATS_BY_CEL_FUNCTION.items() if function in rules]
    return str(schema.get("format") or next(iter(implied), ""))


def _generated_strings(pattern: str, min_length: int) -> Iterator[str]:
    """Yield increasingly long strings that match the pattern. The seed is fixed, so every run gets the same strings."""
    randomness = _FewRepeats(0)
    for extra in (0, 0, 0, 1, 1, 1, 2, 3, min(min_length, 16)):
        randomness.extra = extra
        yield Xeger(randomness).xeger(pattern)
