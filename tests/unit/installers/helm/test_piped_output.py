"""Helm's own messages in piped output are left out, and every other line keeps its number."""

import pytest
from unit.samples import configuration, objects_of, read, read_manifests, service, text_of, workload

from hookrace.core.errors import InputError

CLEAN = [service(), workload(), configuration()]
TEXT = "---\n" + text_of(*CLEAN)
HEADER = "NAME: r\nLAST DEPLOYED: Fri Dec 25 16:00:00 2026\nNAMESPACE: default\nSTATUS: pending-install\nREVISION: 1\n"
VALUES = "USER-SUPPLIED VALUES:\n{}\n\nCOMPUTED VALUES:\nkind: Deployment\napiVersion: v1\n\n"
NOTES = "\nNOTES:\nThanks: for installing: it.\n1. Run {{ this }}\n"
EXAMPLE = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: example}\n"
LOGS = [
    "Pulled: example.invalid/charts/guard:0.1.0\nDigest: sha256:0000\n",
    "WARNING: Kubernetes configuration file is group-readable. This is insecure. Location: ~/.kube/config\n",
    'level=WARN msg="this chart is deprecated"\n',
    'install.go:222: [debug] Original chart version: ""\n',
    "coalesce.go:286: warning: cannot overwrite table with non table for a.b (map[])\n",
    "2026/01/02 03:04:05 found symbolic link in path: a resolves to b\n",
    "W0102 03:04:05.678901   1234 warnings.go:70] unknown field: a\n",
    "Saving 1 charts\nDownloading a from repo oci://example.invalid\nDeleting outdated charts\n",
]
FORMS = {
    **{f"{log[:12]} first": log + TEXT for log in LOGS},
    "a warning with no separator after it": LOGS[1] + TEXT.removeprefix("---\n"),
    "a warning in the middle": TEXT.replace("kind: Service\n", "kind: Service\n" + LOGS[2]),
    "dry run": f"{HEADER}HOOKS:\nMANIFEST:\n{TEXT}{NOTES}",
    "dry run with crlf": f"{HEADER}HOOKS:\nMANIFEST:\n{TEXT}{NOTES}".replace("\n", "\r\n"),
    "debug": f"{LOGS[3]}{HEADER}{VALUES}HOOKS:\nMANIFEST:\n{TEXT}",
    "upgrade": f'Release "r" does not exist. Installing it now.\n{HEADER}MANIFEST:\n{TEXT}',
    "hooks": f"{HEADER}HOOKS:\n---\n{text_of(CLEAN[0])}MANIFEST:\n---\n{text_of(*CLEAN[1:])}",
    "two releases": "".join(f"{HEADER}MANIFEST:\n---\n{text_of(*part)}{NOTES}" for part in (CLEAN[:1], CLEAN[1:])),
    "an example in the notes": f"{HEADER}MANIFEST:\n{TEXT}{NOTES}{EXAMPLE}",
}


@pytest.mark.parametrize("form", FORMS)
def test_helms_messages_are_left_out_and_lines_keep_their_numbers(form):
    manifest = read(FORMS[form])
    assert objects_of(manifest) == CLEAN
    assert FORMS[form].splitlines()[manifest.webhooks[0].line - 1] == "- name: guard.example.com"
    assert "Helm's messages" in manifest.notes[0]


def test_the_notes_say_what_was_left_out():
    end = 6 + TEXT.count("\n")
    lines, examples = read(FORMS["an example in the notes"]).notes
    assert lines.endswith(f"left out: 1-6, {end + 2}-{end + 8}.")
    assert examples.startswith(f"<stdin>:{end + 2}: the objects after NOTES:")


def test_a_release_for_another_namespace_is_pointed_out():
    text = FORMS["dry run"].replace("NAMESPACE: default", "NAMESPACE: team")
    assert "pass --namespace team" in read(text).notes[-1]
    assert len(read(text, namespace="team").notes) == 1


def test_helms_failure_is_pointed_at_and_what_it_did_print_is_not_checked():
    with pytest.raises(InputError, match=r"^<stdin>:2: this line is an error message, so the command"):
        read(f"{LOGS[2]}Error: YAML parse error on a.yaml: line 3\n{TEXT}")


def test_the_same_words_inside_a_value_are_kept():
    held = "".join(LOGS) + HEADER + NOTES + "Error: no\n"
    indented = "".join(f"    {line}" for line in held.splitlines(keepends=True))
    manifest = read(f"{TEXT}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a: |\n{indented}")
    assert (manifest.documents[-1].obj["data"], list(manifest.notes)) == ({"a": held}, [])


def test_a_folders_other_files_are_not_taken_for_helms(tmp_path):
    (tmp_path / "a.yaml").write_text(LOGS[0] + TEXT)
    (tmp_path / "words.yaml").write_text("Error: Fehler\nError: Erreur\n")
    manifest = read_manifests([str(tmp_path)])
    assert (objects_of(manifest), len(manifest.notes)) == (CLEAN, 1)
