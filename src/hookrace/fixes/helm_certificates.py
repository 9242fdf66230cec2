"""Has a template that makes a certificate at each render use the one that its Secret already holds."""

import re

import yaml

from hookrace.fixes.edited_text import Edit
from hookrace.fixes.helm_templates import ACTION, TemplateEditor, as_one_expression
from hookrace.fixes.source_copy import NoChange
from hookrace.fixes.yaml_editor import child

CA_KEY = "ca.crt"
OWN_WORDS = "kept lookup v1 Secret data default dict if and hasKey get b64dec b64enc print end ca crt Cert Key"
_KEPT = '$kept := (lookup "v1" "Secret"'
_MAKES_ONE = re.compile(r"\{\{-?\s*(\$\w+)\s*:?=\s*gen(CA|SignedCert|SelfSignedCert)")
_USE = re.compile(r"(\$\w+)\.(Cert|Key)\b")
_NOT_HERE = "the certificate and its Secret are not made in the configuration's template, or that has a `lookup`"


def keeping_the_certificate(template: str) -> list[Edit]:
    if _KEPT in template:  # for another finding
        return []
    makers = [(each, found[1]) for each in ACTION.finditer(template) if (found := _MAKES_ONE.match(each[0]))]
    editor, variables = TemplateEditor(template), {name for _, name in makers}
    used = [each for each in dict.fromkeys(_USE.findall(template)) if each[0] in variables]
    if not used or "lookup" in template:
        raise NoChange(_NOT_HERE)
    for secret in editor.objects("Secret"):
        data, name = child(secret, "data"), child(secret, "metadata", "name")
        if not isinstance(data, yaml.MappingNode) or name is None:
            continue
        keys = {use: key.value for key, each in data.value for use in _USE.findall(editor.as_written(each))}
        edits, missing = [], [each for each in used if each not in keys]
        if len(missing) == 1 and missing[0][1] == "Cert" and child(data, CA_KEY) is None:
            keys[missing[0]] = CA_KEY
            edits.append(editor.adding(data, f"{CA_KEY}: {{{{ {missing[0][0]}.Cert | b64enc }}}}"))
        if all(each in keys for each in used):
            namespace = child(secret, "metadata", "namespace")
            where = as_one_expression(editor.as_written(namespace)) if namespace else ".Release.Namespace"
            lines = _reusing(
                f"{where} {as_one_expression(editor.as_written(name))}", {each: keys[each] for each in used}
            )
            last, newline = makers[-1][0], "\r\n" if "\r\n" in template else "\n"
            lines.append("end -" if last[0].endswith("-}}") else "end ")
            return sorted(
                [*edits, Edit(last.end(), last.end(), "".join(f"{newline}{{{{- {each}}}}}" for each in lines))]
            )
    raise NoChange(_NOT_HERE)


def _reusing(secret: str, keys: dict[tuple[str, str], str]) -> list[str]:
    has_all = " ".join(f'(hasKey $kept "{each}")' for each in dict.fromkeys(keys.values()))
    lines = [f"{_KEPT} {secret}).data | default dict ", f"if and {has_all} "]
    for variable in dict.fromkeys(name for name, _ in keys):
        parts = (f'"{part}" (get $kept "{key}" | b64dec)' for (name, part), key in keys.items() if name == variable)
        lines.append(f"{variable} = dict {' '.join(parts)} ")
    return lines
