"""The variable substitution of a Kustomization's `postBuild`."""

import re

from hookrace.installers.kustomize.overlays import DOCUMENT_START, Variables

# This matches ${name}, ${name:=default} and ${name:-default}. A doubled dollar sign escapes the reference.
_REFERENCE = re.compile(r"(?P<escape>\$?)\$\{(?P<name>[A-Za-z_]\w*)(?::?[=-](?P<default>[^}]*))?\}")
_SUBSTITUTION_DISABLED = re.compile(r"kustomize\.toolkit\.fluxcd\.io/substitute\W+disabled")


class PostBuildVariables(Variables):
    """Substitutes variables as kustomize-controller does.

    If no variable is defined, the text stays unchanged. Otherwise an undefined variable without a default becomes an
    empty string.
    """

    def substitute(self, text: str) -> str:
        if not self.values:
            return text
        return "".join(self._substitute_in_document(document) for document in DOCUMENT_START.split(text)) or text

    def _substitute_in_document(self, document: str) -> str:
        return document if _SUBSTITUTION_DISABLED.search(document) else _REFERENCE.sub(self._value_of, document)

    def _value_of(self, reference: re.Match[str]) -> str:
        if reference["escape"]:
            return reference[0][1:]
        return self.values.get(reference["name"]) or reference["default"] or ""
