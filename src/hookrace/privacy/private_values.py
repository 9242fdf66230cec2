"""Holds an input's private values, and redacts them from text that may quote them: errors, events and logs.

The text and the values are both reduced to tokens without any quoting (tokens.py). The text is then searched for every
form that a value can take (forms.py). A match is redacted unless it consists only of ordinary words (vocabulary.py).
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Self

from hookrace.core.kube import Object
from hookrace.privacy.forms import SHORTEST_FORM, as_given_and_decoded, forms_of
from hookrace.privacy.outline import HIDDEN, public_and_private_texts, texts_in
from hookrace.privacy.tokens import Token, spellings, tokens_of
from hookrace.privacy.vocabulary import PUNCTUATION, camel_case_parts, everyday_words, reads_like_a_message, words_in

# A form of at least this length is redacted even inside a longer word. A shorter form must match whole tokens.
_MIN_LENGTH_INSIDE_A_WORD = 8
# A longer form is not searched for at positions that are already redacted, because that is slow in repetitive text.
_LONGEST_OVERLAPPING_FORM = 32
_FLAG = re.compile(r"--([a-z][a-z0-9-]*)(?:=|$)")
# Credentials that are recognized by their shape. A program may print one that is not in the input, or in an encoding
# that forms.py does not generate.
_CREDENTIALS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|(?:H4sI|SDRzSU)[A-Za-z0-9+/=]{40,}"  # gzip in base64, once or twice
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=Basic )(?=\S*(?:[0-9=]|[a-z][A-Z]))[A-Za-z0-9+/=]{8,}"
    r"|(?<=\{)0x[0-9a-f]{1,2}(?:, 0x[0-9a-f]{1,2}){3,}"  # bytes, as Go's %#v writes them
    r"|(?<=\[)[12]?[0-9]{1,2}(?: [12]?[0-9]{1,2}){3,}(?=\])"  # bytes, as Go's %v writes them
    r"|(?<=unknown anchor ')[\w-]+"  # YAML takes a password that starts with * for an alias
)
# Helm's release Secret contains a copy of the whole input, as up to a megabyte of base64-encoded gzip. That is too
# large to tokenize, so hookrace indexes only a slice of _SLICE_LENGTH characters every _SLICE_STRIDE characters.
_HELM_RECORD_TYPE = "helm.sh/release.v1"
_SLICE_LENGTH = 16
_SLICE_STRIDE = 8
_LONG_BASE64 = re.compile(rf"[A-Za-z0-9+/]{{{_SLICE_LENGTH + _SLICE_STRIDE},}}=*")


@dataclass(frozen=True, repr=False)
class PrivateValues:
    """The values to redact.

    A value that consists only of public words is not redacted, because it reveals nothing and messages need those
    words.
    """

    values: frozenset[str] = frozenset()
    public_words: frozenset[str] = frozenset()  # the words of published text, such as object names
    helm_records: frozenset[str] = frozenset()  # the data of Helm's release Secrets

    @classmethod
    def of_objects(cls, objects: Iterable[Object]) -> Self:
        """Return the values in all fields of the objects that outline.yaml does not list as public."""
        public: list[str] = []
        private: list[str] = []
        helm_records: list[str] = []
        for obj in objects:
            if obj.get("type") == _HELM_RECORD_TYPE:
                helm_records += texts_in(obj.get("data"), keys=False)
                obj = obj | {"data": {}}
            texts = public_and_private_texts(obj)
            public += texts.public
            private += texts.private
        public += [flag[1] for flag in map(_FLAG.match, private) if flag]  # only a flag's value is private
        return replace(cls.of_data(private, public), helm_records=frozenset(helm_records))

    @classmethod
    def of_data(cls, data: Any, public: Iterable[str] = ()) -> Self:
        """Return every value inside the data as private, and every word of the `public` texts as public."""
        public_words: set[str] = set()
        for text in set(public):
            public_words.update(words_in(text))
        return cls(frozenset(texts_in(data, keys=False)), frozenset(public_words))

    def __or__(self, other: "PrivateValues") -> "PrivateValues":
        # Reusing the same set keeps its cached index.
        values = self.values | other.values if other.values else self.values
        return PrivateValues(values, self.public_words | other.public_words, self.helm_records | other.helm_records)

    def is_public(self, text: str) -> bool:
        """Return True if the text has only public words, and no password that is made of symbols."""
        return all(map(self._is_public_word, words_in(text))) and self.hide(text) == text

    def hide(self, text: str) -> str:
        """Return the text with `[redacted]` in place of each private value and each credential."""
        text = _CREDENTIALS.sub(HIDDEN, text)
        if self.helm_records:
            text = _LONG_BASE64.sub(lambda match: HIDDEN if self._is_from_a_helm_record(match[0]) else match[0], text)
        if not self.values:
            return text
        for pattern in _index_of(self.values).patterns:
            text = pattern.sub(HIDDEN, text)
        tokens = tokens_of(text)
        parts: list[str] = []
        copied_until, last_hidden = 0, -2  # a position in the text, and the index of a token
        for first, last in self._private_runs(text, tokens):
            between = text[copied_until : tokens[first].start]
            continues_previous_run = first <= last_hidden + 1 and "\n" not in between
            if not continues_previous_run:
                parts += [between, HIDDEN]
            copied_until, last_hidden = max(copied_until, tokens[last].end), max(last_hidden, last)
        return "".join([*parts, text[copied_until:]])

    def _is_public_word(self, word: str) -> bool:
        return word in self.public_words or word in everyday_words()

    def _is_from_a_helm_record(self, quoted: str) -> bool:
        """Return True if the text is part of a Helm release Secret.

        Only the middle of the text is compared, because an escape sequence or another word may be attached to either
        end.
        """
        middle = (len(quoted) - _SLICE_LENGTH - _SLICE_STRIDE) // 2
        starts = range(middle, middle + _SLICE_STRIDE)
        return any(quoted[start : start + _SLICE_LENGTH] in self._helm_record_slices for start in starts)

    @cached_property
    def _helm_record_slices(self) -> set[str]:
        slices: set[str] = set()
        for record in self.helm_records:
            for text in as_given_and_decoded(record):
                slices.update(text[start : start + _SLICE_LENGTH] for start in range(0, len(text), _SLICE_STRIDE))
        return slices

    def _private_runs(self, text: str, tokens: list[Token]) -> Iterator[tuple[int, int]]:
        """Yield the indexes of the first and the last token of each run that must be hidden.

        Forms are looked up by their first characters. A regular expression would be slow for a large ConfigMap.
        """
        index = _index_of(self.values)
        unquoted = "".join(token.key for token in tokens)
        # All positions below are offsets into `unquoted`.
        token_starts = [0, *accumulate(len(token.key) for token in tokens)]
        hidden_until = 0
        for start in range(len(unquoted)):
            for length in index.lengths_by_prefix.get(unquoted[start : start + SHORTEST_FORM], ()):
                end = start + length
                overlaps_too_far = start < hidden_until and length > _LONGEST_OVERLAPPING_FORM
                if not hidden_until < end <= len(unquoted) or overlaps_too_far:
                    continue
                form = unquoted[start:end]
                if form not in index.values and form not in index.pieces:
                    continue
                first, last = bisect_right(token_starts, start) - 1, bisect_right(token_starts, end - 1) - 1
                is_whole_tokens = (token_starts[first], token_starts[last + 1]) == (start, end)
                if not is_whole_tokens and length < _MIN_LENGTH_INSIDE_A_WORD:
                    continue
                is_whole_value = is_whole_tokens and form in index.values
                if self._must_be_hidden(text, tokens[first : last + 1], is_whole_value):
                    if not is_whole_value:
                        first, last = self._without_public_ends(text, tokens, first, last)
                    yield first, last
                    hidden_until = token_starts[last + 1]
                    break

    def _without_public_ends(self, text: str, tokens: list[Token], first: int, last: int) -> tuple[int, int]:
        """Remove a space-separated public word from each end of a matched run, so that the word is not redacted."""

        def is_separate_public_word(word: Token, space_position: int) -> bool:
            return len(word.key) > 2 and self._is_public_word(word.key) and text[space_position] == " "

        if first < last and is_separate_public_word(tokens[first], tokens[first].end):
            first += 1
        if first < last and is_separate_public_word(tokens[last], tokens[last].start - 1):
            last -= 1
        return first, last

    def _must_be_hidden(self, text: str, tokens: list[Token], is_whole_value: bool) -> bool:
        """Return True if these tokens, which match a private value or a piece of one, must be redacted."""
        words = [token.key for token in tokens if token.key not in PUNCTUATION]
        if words and all(map(self._is_public_word, words)):
            return False
        ends_a_phrase = tokens[0].key in PUNCTUATION and text[tokens[0].end : tokens[0].end + 1] == " "
        if ends_a_phrase and not is_whole_value:
            return False  # The punctuation belongs to the message. Any secret after it is matched separately.
        token_texts = spellings(tokens, text)
        if not reads_like_a_message(token_texts, self.public_words):
            return True
        is_one_plain_word = (
            len(token_texts) == 1 and not token_texts[0].isdigit() and len(camel_case_parts(token_texts[0])) == 1
        )
        if is_whole_value and not is_one_plain_word:
            return True
        # The remaining matches are words that ordinary messages also use. They are redacted only where the text quotes
        # them or assigns them as a value.
        before = text[max(tokens[0].start - 3, 0) : tokens[0].start]
        after = text[tokens[-1].end : tokens[-1].end + 8]
        return _is_quoted(before, after) or (is_whole_value and _is_assigned(before, after))


class _Index(NamedTuple):
    """The forms of a set of values, ready for searching."""

    values: frozenset[str]
    pieces: frozenset[str]
    # Maps a prefix to the lengths of the forms that start with it, longest first.
    lengths_by_prefix: dict[str, list[int]]
    patterns: list[re.Pattern[str]]  # for values that are too short to search for once their quotes are removed


@lru_cache(maxsize=4)
def _index_of(private_values: frozenset[str]) -> _Index:
    all_forms = [forms_of(value) for value in private_values]
    values = frozenset[str]().union(*(forms.values for forms in all_forms))
    pieces = frozenset[str]().union(*(forms.pieces for forms in all_forms))
    lengths_by_prefix = defaultdict(set)
    for form in values | pieces:
        lengths_by_prefix[form[:SHORTEST_FORM]].add(len(form))
    longest_first = {prefix: sorted(lengths, reverse=True) for prefix, lengths in lengths_by_prefix.items()}
    return _Index(values, pieces, longest_first, [forms.pattern for forms in all_forms if forms.pattern])


def _is_quoted(before: str, after: str) -> bool:
    return before.endswith(('"', "'", "`")) and after.lstrip("\\").startswith(before[-1])


def _is_assigned(before: str, after: str) -> bool:
    """Return True for a word as in key=word, Go's {Key:word} and [word], or a line that ends with `key: word`."""
    return before.endswith(("=", ":", "[")) or (before.endswith((": ", "= ")) and after[:1] in ("", "\n", ",", "}"))
