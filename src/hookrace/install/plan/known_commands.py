"""Parses kube-webhook-certgen and kubectl commands, whose effect is fully determined by their arguments."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, dig, reference
from hookrace.core.labels import STAND_IN_MOUNTS_FOLDER

_VARIABLE = re.compile(r"\$\(([\w.-]+)\)")
_SHELLS = ("sh", "bash", "ash", "dash")
_SHELL_COMMAND_FLAG = re.compile(r"-[euxc]*c[eux]*")
_SHELL_SYNTAX = re.compile(r"""[$`;&|<>(){}*?\[\n\\#~]""")
_QUOTED_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
# The allowed kubectl subcommands and flags. None of them runs another program, impersonates a user, or reads a file
# other than the files that _FILE_FLAGS name.
_SAFE_VERBS = {
    *("get", "describe", "apply", "create", "replace", "patch", "delete", "label", "annotate"),
    *("wait", "rollout", "scale", "version", "api-resources", "api-versions"),
}
_FILE_FLAGS = {"-f", "--filename", "--patch-file", "--from-file"}
_FLAGS_WITH_A_VALUE = {
    *("-n", "--namespace", "-l", "--selector", "--field-selector", "-o", "--output", "-p", "--patch", "--type"),
    *("--timeout", "--request-timeout", "--for", "--replicas", "--grace-period", "--field-manager", "--from-literal"),
    *("-v", "--v", *_FILE_FLAGS),
}
_BOOLEAN_FLAGS = {
    *("-A", "--all-namespaces", "--all", "--ignore-not-found", "--overwrite", "--wait", "--force", "--now"),
    *("--server-side", "--force-conflicts", "--validate", "--cascade", "--dry-run", "-R", "--recursive"),
    *("--watch", "-w", "--no-headers", "--client", "--save-config"),
}
# The `kubectl wait` commands that can finish. Any other wait depends on one of the install's own controllers, and a
# stand-in does not do that controller's work.
_WAIT_THAT_CAN_END = re.compile(
    r"--for=delete|--filename=|-f=| (crd|customresourcedefinition|po|pod|deploy|deployment|ds|daemonset"
    r"|sts|statefulset|job|apiservice|certificate|issuer|clusterissuer)s?\b(?![=-])"
)
_CERTGEN_BOOLEAN_FLAGS = ("--patch-mutating", "--patch-validating")  # These take a value only after "=".


@dataclass(frozen=True)
class CertgenCommand:
    """What the flags of one run of kube-webhook-certgen ask for."""

    secret: Object
    hosts: Sequence[str]  # The DNS names that `create` issues a certificate for. Empty for `patch`.
    keys: Mapping[str, str]  # Maps tls.crt, tls.key and ca.crt to their names in the Secret.
    patched_objects: Sequence[Object]  # `patch` writes the caBundle of these objects.
    failure_policy: str = ""
    patch_mode: str | None = None  # Only jkroepke's fork has this flag. "patch" means a server-side apply.
    secret_type: str = "Opaque"


def read_certgen(container: Object, namespace: str) -> CertgenCommand | None:
    """Recognise kube-webhook-certgen by its flags, since its image is often mirrored under another name."""
    words = _expanded_command(container, namespace)
    verb = next((word for word in words[:2] if word in ("create", "patch")), "")
    flags = _certgen_flags(words)
    target_flags = {"webhook-name", "apiservice-name", "crds"} if verb == "patch" else {"host"}
    if not verb or not {"secret-name", "namespace"} <= flags.keys() or not target_flags & flags.keys():
        return None
    keys = {
        "ca.crt": flags.get("ca-name", "ca"),
        "tls.crt": flags.get("cert-name", "cert"),
        "tls.key": flags.get("key-name", "key"),
    }
    secret = reference("v1", "Secret", flags["secret-name"], flags["namespace"])
    if verb == "create":
        # As in the real program, a space after a comma becomes part of the name.
        hosts = tuple(host for host in flags["host"].split(",") if host)
        return CertgenCommand(secret, hosts, keys, (), secret_type=flags.get("secret-type", "Opaque"))
    failure_policy, patch_mode = flags.get("patch-failure-policy", ""), flags.get("patch-mode")
    return CertgenCommand(secret, (), keys, _patched_by_certgen(flags), failure_policy, patch_mode)


def read_kubectl(container: Object, pod: Object, namespace: str) -> list[str] | None:
    """Return kubectl's arguments if the container runs a single safe kubectl command, and None otherwise.

    The command must need no file from the container's image. File paths are rewritten to where the stand-in mounts the
    container's volumes.
    """
    words = _kubectl_command(container, namespace)
    if not words or posixpath.basename(words[0]) != "kubectl":
        return None
    remaining = iter(words[1:])
    arguments, verb = [], ""
    for word in remaining:
        flag, equals, value = word.partition("=")
        if not word.startswith("-") or word == "-":
            verb = verb or word
            arguments.append(word)
        elif flag in _BOOLEAN_FLAGS:
            arguments.append(word)
        elif flag in _FLAGS_WITH_A_VALUE:
            if not equals:
                value = next(remaining, "")
            if flag in _FILE_FLAGS:
                value = _path_in_stand_in(value, container, pod)
                if not value:
                    return None
            arguments.append(f"{flag}={value}")
        else:
            return None
    waits_forever = verb == "wait" and not _WAIT_THAT_CAN_END.search(" ".join(arguments))
    return arguments if verb in _SAFE_VERBS and not waits_forever else None


def _certgen_flags(words: Sequence[str]) -> dict[str, str]:
    """Return the value of each long flag, by its name without the dashes."""
    flags = {}
    for word, next_word in zip(words, [*words[1:], "--"], strict=False):
        flag, equals, value = word.partition("=")
        if not flag.startswith("--"):
            continue
        if not equals:
            is_boolean = flag in _CERTGEN_BOOLEAN_FLAGS or next_word.startswith("-")
            value = "true" if is_boolean else next_word
        flags[flag.removeprefix("--")] = value
    return flags


def _patched_by_certgen(flags: Mapping[str, str]) -> tuple[Object, ...]:
    targets = []
    for role in ("validating", "mutating"):
        is_patched = flags.get(f"patch-{role}", "true").lower() not in ("false", "0", "f")
        if flags.get("webhook-name") and is_patched:
            kind = f"{role.title()}WebhookConfiguration"
            targets.append(reference("admissionregistration.k8s.io/v1", kind, flags["webhook-name"]))
    if flags.get("apiservice-name"):
        targets.append(reference("apiregistration.k8s.io/v1", "APIService", flags["apiservice-name"]))
    for name in flags.get("crds", "").split(","):
        if name:
            targets.append(reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", name))
    return tuple(targets)


def _kubectl_command(container: Object, namespace: str) -> list[str]:
    """Return the container's command, after unwrapping `sh -c` and adding the entrypoint of a kubectl image."""
    words = _expanded_command(container, namespace)
    if not words:
        return []
    if len(words) == 3 and posixpath.basename(words[0]) in _SHELLS and _SHELL_COMMAND_FLAG.fullmatch(words[1]):
        return _split_simple_script(words[2])
    if not container.get("command") and "kubectl" in container.get("image", "") and words[0] != "kubectl":
        return ["kubectl", *words]
    return words


def _expanded_command(container: Object, namespace: str) -> list[str]:
    """Return command and args with each $(VARIABLE) expanded, or [] if a variable's value is known only at run time."""
    values: dict[str, str] = {}
    for variable in container.get("env", []):
        if dig(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            values[variable["name"]] = namespace
        elif "valueFrom" not in variable:
            values[variable["name"]] = variable.get("value", "")
    words = [*container.get("command", []), *container.get("args", [])]
    expanded = [_VARIABLE.sub(lambda match: values.get(match[1], match[0]), word) for word in words]
    return [] if any("$(" in word for word in expanded) else expanded


def _split_simple_script(script: str) -> list[str]:
    """Return the words of a script that is one plain command, or [] if the script needs a shell."""
    script = script.strip().replace("\\\n", " ")
    if _SHELL_SYNTAX.search(_QUOTED_LITERAL.sub("", script)):
        return []
    try:
        return shlex.split(script)
    except ValueError:
        return []


def _path_in_stand_in(path: str, container: Object, pod: Object) -> str:
    """Return the file's path in the stand-in, or an empty string if it is not in a mounted ConfigMap or Secret."""
    if path == "-" or "," in path or "://" in path:
        return ""
    data_volumes = {
        volume["name"] for volume in pod.get("volumes", []) if volume.keys() & {"configMap", "secret", "projected"}
    }
    absolute = posixpath.normpath(posixpath.join(container.get("workingDir") or "/", path))
    for mount in container.get("volumeMounts", []):
        if mount["name"] in data_volumes and f"{absolute}/".startswith(posixpath.normpath(mount["mountPath"]) + "/"):
            return STAND_IN_MOUNTS_FOLDER + absolute
    return ""
