"""Adds a `lookup` to a template that generates a certificate, so that an upgrade reuses the existing certificate."""

import re
from typing import NamedTuple

import yaml

from hookrace.fixes.charts.template_editor import TemplateEditor
from hookrace.fixes.charts.template_syntax import TEMPLATE_ACTION, as_one_expression
from hookrace.fixes.fix_errors import CannotChangeSource
from hookrace.fixes.text.edits import Edit
from hookrace.fixes.text.yaml_nodes import node_at

CA_KEY = "ca.crt"
# The words in the lines that this module writes. They are declared public, because a diff may show a line only if none
# of its words could be a secret.
WORDS_IN_LOOKUP = "kept lookup v1 Secret data default dict if and hasKey get b64dec b64enc print end ca crt Cert Key"
_LOOKUP = '$kept := (lookup "v1" "Secret"'
_GENERATES_A_CERTIFICATE = re.compile(r"\{\{-?\s*(\$\w+)\s*:?=\s*gen(CA|SignedCert|SelfSignedCert)")
_CERTIFICATE_PART = re.compile(r"(\$\w+)\.(Cert|Key)\b")
_UNSUPPORTED = (
    "hookrace can add a `lookup` only to a template that has none, and that writes the generated certificate directly "
    "into both the Secret and the caBundle"
)


class _CertificatePart(NamedTuple):
    """A reference in a template to one field of a generated certificate, such as `$ca.Cert`."""

    variable: str
    field: str


def edits_that_add_a_lookup(template: str) -> list[Edit]:
    """Return edits that make the template reuse the certificates in the live Secret, if that Secret exists."""
    if _LOOKUP in template:  # The fix for another finding has already added the lookup.
        return []
    generators = [action for action in TEMPLATE_ACTION.finditer(template) if _GENERATES_A_CERTIFICATE.match(action[0])]
    variables = {variable for action in generators for variable, _ in _GENERATES_A_CERTIFICATE.findall(action[0])}
    used_parts = [part for part in dict.fromkeys(_parts_in(template)) if part.variable in variables]
    if not used_parts or "lookup" in template:
        raise CannotChangeSource(_UNSUPPORTED)
    editor = TemplateEditor(template)
    for secret in editor.nodes_of_kind("Secret"):
        data = node_at(secret, "data")
        name = node_at(secret, "metadata", "name")
        if not isinstance(data, yaml.MappingNode) or name is None:
            continue
        secret_keys = {part: key.value for key, value in data.value for part in _parts_in(editor.source_of(value))}
        parts_not_in_secret = [part for part in used_parts if part not in secret_keys]
        edits = []
        # Many charts store only the server's certificate and key in the Secret, and put the CA only into the caBundle.
        # The CA must then be added to the Secret, so that it can be looked up too.
        if len(parts_not_in_secret) == 1 and parts_not_in_secret[0].field == "Cert" and node_at(data, CA_KEY) is None:
            ca_certificate = parts_not_in_secret.pop()
            secret_keys[ca_certificate] = CA_KEY
            line = f"{CA_KEY}: " + "{{ " + ca_certificate.variable + ".Cert | b64enc }}"
            edits.append(editor.edit_that_adds_line(data, line))
        if parts_not_in_secret:
            continue
        namespace = node_at(secret, "metadata", "namespace")
        namespace_expression = as_one_expression(editor.source_of(namespace)) if namespace else ".Release.Namespace"
        lookup_arguments = f"{namespace_expression} {as_one_expression(editor.source_of(name))}"
        actions = _lookup_actions(lookup_arguments, {part: secret_keys[part] for part in used_parts})
        edits.append(_insert_after(generators[-1], actions, "\r\n" if "\r\n" in template else "\n"))
        return sorted(edits)
    raise CannotChangeSource(_UNSUPPORTED)


def _parts_in(text: str) -> list[_CertificatePart]:
    return [_CertificatePart(*match) for match in _CERTIFICATE_PART.findall(text)]


def _lookup_actions(lookup_arguments: str, secret_keys: dict[_CertificatePart, str]) -> list[str]:
    """Return the template actions that perform the lookup, without their braces and without the final `end`."""
    has_all_keys = " ".join(f'(hasKey $kept "{key}")' for key in dict.fromkeys(secret_keys.values()))
    actions = [f"{_LOOKUP} {lookup_arguments}).data | default dict", f"if and {has_all_keys}"]
    for variable in dict.fromkeys(part.variable for part in secret_keys):
        fields = [
            f'"{part.field}" (get $kept "{key}" | b64dec)'
            for part, key in secret_keys.items()
            if part.variable == variable
        ]
        actions.append(f"{variable} = dict {' '.join(fields)}")
    return actions


def _insert_after(last_generator: re.Match[str], actions: list[str], newline: str) -> Edit:
    # The `end` trims the whitespace that follows only if the generating action did, so the rendered output is
    # unchanged.
    end = "end -}}" if last_generator[0].endswith("-}}") else "end }}"
    lines = ["{{- " + action + " }}" for action in actions] + ["{{- " + end]
    return Edit(last_generator.end(), last_generator.end(), "".join(newline + line for line in lines))
