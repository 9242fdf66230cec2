"""An input's private values, and taking them out of text that may quote them: errors, events and logs."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Self

from hookrace.core.kube import Object
from hookrace.privacy.forms import SHORTEST, forms_of, with_base64_taken_off
from hookrace.privacy.outline import HIDDEN, divided, texts_in
from hookrace.privacy.tokens import Token, tokens_of
from hookrace.privacy.vocabulary import PUNCTUATION, everyday_words, parts_of, reads_like_a_message, words_in

# From this length, a value is also found inside a longer word.
_UNMISTAKABLE = 8
_LONG = 32  # a longer form is not looked for inside what is hidden already, which is slow in repetitive text
_FLAG = re.compile(r"--([a-z][a-z0-9-]*)(?:=|$)")
# A program can print these without the input ever having held them, or in a form that no value has.
_CREDENTIALS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|(?:H4sI|SDRzSU)[A-Za-z0-9+/=]{40,}"  # gzip in base64, once or twice
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=Basic )(?=\S*(?:[0-9=]|[a-z][A-Z]))[A-Za-z0-9+/=]{8,}"
    r"|(?<=\{)0x[0-9a-f]{1,2}(?:, 0x[0-9a-f]{1,2}){3,}"  # bytes, as Go's %#v writes them
    r"|(?<=\[)[12]?[0-9]{1,2}(?: [12]?[0-9]{1,2}){3,}(?=\])"  # and as its %v does
    r"|(?<=unknown anchor ')[\w-]+"  # YAML takes a password that starts with * for an alias
)
# It holds the input again, as up to a megabyte of gzip in base64. That is too much to take apart into words.
_HELMS_RECORD = "helm.sh/release.v1"
_SLICE, _STRIDE = 16, 8
_BASE64 = re.compile(rf"[A-Za-z0-9+/]{{{_SLICE + _STRIDE},}}=*")


@dataclass(frozen=True, repr=False)
class PrivateValues:
    """A value that is made only of public words tells nothing, and hiding it would garble messages. So it stays."""

    values: frozenset[str] = frozenset()
    public_words: frozenset[str] = frozenset()
    records: frozenset[str] = frozenset()  # Helm's

    @classmethod
    def of_objects(cls, objects: Iterable[Object]) -> Self:
        objects = list(objects)
        parts = [divided(each | {"data": {}} if each.get("type") == _HELMS_RECORD else each) for each in objects]
        records = [each.get("data") for each in objects if each.get("type") == _HELMS_RECORD]
        private = [text for _, texts in parts for text in texts]
        flags = (flag[1] for each in private if (flag := _FLAG.match(each)))
        found = cls.of_data(private, public=[*flags, *(text for texts, _ in parts for text in texts)])
        return replace(found, records=frozenset(texts_in(records, keys=False)))

    @classmethod
    def of_data(cls, data: Any, public: Iterable[str] = ()) -> Self:
        """Every value in it is private."""
        public_words = frozenset(word for text in set(public) for word in words_in(text))
        return cls(frozenset(texts_in(data, keys=False)), public_words)

    def __or__(self, other: "PrivateValues") -> "PrivateValues":
        values = self.values | other.values if other.values else self.values  # the same set keeps its index
        return PrivateValues(values, self.public_words | other.public_words, self.records | other.records)

    def is_public(self, text: str) -> bool:
        """The second test is for a password that is made of symbols."""
        return all(map(self._is_public_word, words_in(text))) and self.hide(text) == text

    def hide(self, text: str) -> str:
        text = _CREDENTIALS.sub(HIDDEN, text)
        if self.records:
            text = _BASE64.sub(lambda found: HIDDEN if self._is_from_a_record(found[0]) else found[0], text)
        if not self.values:
            return text
        for pattern in _index_of(self.values).mostly_quotes:
            text = pattern.sub(HIDDEN, text)
        tokens, kept, end, previous = tokens_of(text), [], 0, -2
        for first, last in self._private_runs(text, tokens):
            gap = text[end : tokens[first].start]
            if first > previous + 1 or "\n" in gap:  # or else it continues the run before it
                kept += [gap, HIDDEN]
            end, previous = max(end, tokens[last].end), max(previous, last)
        return "".join([*kept, text[end:]])

    def _is_public_word(self, word: str) -> bool:
        return word in self.public_words or word in everyday_words()

    def _is_from_a_record(self, quoted: str) -> bool:
        """Told by its middle, since an escape or another word may cling to either end."""
        first = (len(quoted) - _SLICE - _STRIDE) // 2
        return any(quoted[at : at + _SLICE] in self._slices_of_records for at in range(first, first + _STRIDE))

    @cached_property
    def _slices_of_records(self) -> set[str]:
        texts = [text for each in self.records for text in with_base64_taken_off(each)]
        return {each[at : at + _SLICE] for each in texts for at in range(0, len(each), _STRIDE)}

    def _private_runs(self, text: str, tokens: list[Token]) -> Iterator[tuple[int, int]]:
        """The first and the last token of each. A regular expression would be slow for a large ConfigMap."""
        index, unquoted = _index_of(self.values), "".join(token.key for token in tokens)
        offsets = [0, *accumulate(len(token.key) for token in tokens)]
        covered = 0
        for start in (at for at in range(len(unquoted)) if unquoted[at : at + SHORTEST] in index.lengths):
            for length in index.lengths[unquoted[start : start + SHORTEST]]:
                if not covered < (end := start + length) <= len(unquoted) or (start < covered and length > _LONG):
                    continue
                if (form := unquoted[start:end]) not in index.values and form not in index.pieces:
                    continue
                first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1) - 1
                is_exact = (offsets[first], offsets[last + 1]) == (start, end)
                is_a_value = is_exact and form in index.values
                if (is_exact or length >= _UNMISTAKABLE) and self._must_go(text, tokens[first : last + 1], is_a_value):
                    if not is_a_value:
                        first, last = self._without_neighbours(text, tokens, first, last)
                    yield first, last
                    covered = offsets[last + 1]
                    break

    def _without_neighbours(self, text: str, tokens: list[Token], first: int, last: int) -> tuple[int, int]:
        """A piece of a line may reach across a space to a public word, which stays."""

        def stays(word: Token, space_at: int) -> bool:
            return len(word.key) > 2 and self._is_public_word(word.key) and text[space_at] == " "

        if first < last and stays(tokens[first], tokens[first].end):
            first += 1
        if first < last and stays(tokens[last], tokens[last].start - 1):
            last -= 1
        return first, last

    def _must_go(self, text: str, tokens: list[Token], is_a_value: bool) -> bool:
        """The text has these tokens in common with a private value, or with only a piece of one."""
        words = [token.key for token in tokens if token.key not in PUNCTUATION]
        if words and all(map(self._is_public_word, words)):
            return False
        if not is_a_value and tokens[0].key in PUNCTUATION and text[tokens[0].end : tokens[0].end + 1] == " ":
            return False  # that ends a phrase of the message, and what follows it is found by itself
        written = [text[token.start : token.end] if len(token.key) > 1 else token.key for token in tokens]
        if not reads_like_a_message(written, self.public_words):
            return True
        if is_a_value and (len(written) > 1 or written[0].isdigit() or len(parts_of(written[0])) > 1):
            return True
        before, after = text[max(tokens[0].start - 3, 0) : tokens[0].start], text[tokens[-1].end : tokens[-1].end + 8]
        return _is_quoted(before, after) or (is_a_value and _is_assigned(before, after))


class _Index(NamedTuple):
    values: frozenset[str]
    pieces: frozenset[str]
    lengths: dict[str, list[int]]  # of the forms that start with these characters, the longest first
    mostly_quotes: list[re.Pattern[str]]  # for the values of which unquoting leaves too little


@lru_cache(maxsize=4)
def _index_of(private: frozenset[str]) -> _Index:
    forms = [forms_of(value) for value in private]
    values = frozenset[str]().union(*(form.values for form in forms))
    pieces = frozenset[str]().union(*(form.pieces for form in forms))
    lengths = defaultdict(set)
    for form in values | pieces:
        lengths[form[:SHORTEST]].add(len(form))
    longest_first = {start: sorted(found, reverse=True) for start, found in lengths.items()}
    return _Index(values, pieces, longest_first, [form.pattern for form in forms if form.pattern])


def _is_quoted(before: str, after: str) -> bool:
    return before.endswith(('"', "'", "`")) and after.lstrip("\\").startswith(before[-1])


def _is_assigned(before: str, after: str) -> bool:
    """As in key=word, Go's {Key:word} and [word], or a line that ends with `key: word`."""
    return before.endswith(("=", ":", "[")) or (before.endswith((": ", "= ")) and after[:1] in ("", "\n", ",", "}"))
