"""Reads the two programs whose command lines say all that they do: kube-webhook-certgen and kubectl."""

import posixpath
import re
import shlex
from contextlib import suppress

from hookrace.core.kube import Object, dig, reference
from hookrace.core.labels import MOUNTS
from hookrace.install.plan.model import Certgen

_VARIABLE = re.compile(r"\$\(([\w.-]+)\)")
_SHELLS = ("sh", "bash", "ash", "dash")
_SHELL_SYNTAX = re.compile(r"""[$`;&|<>(){}*?\[\n\\#~]""")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
# None of these runs a program, reads a file of its own choice, or acts as another user.
_VERBS = {
    *("get", "describe", "apply", "create", "replace", "patch", "delete", "label", "annotate"),
    *("wait", "rollout", "scale", "version", "api-resources", "api-versions"),
}
_WITH_A_VALUE = {
    *("-n", "--namespace", "-l", "--selector", "--field-selector", "-o", "--output", "-p", "--patch", "--type"),
    *("--timeout", "--request-timeout", "--for", "--replicas", "--grace-period", "--field-manager", "--from-literal"),
    *("-f", "--filename", "--patch-file", "--from-file", "-v", "--v"),
}
_SWITCHES = {
    *("-A", "--all-namespaces", "--all", "--ignore-not-found", "--overwrite", "--wait", "--force", "--now"),
    *("--server-side", "--force-conflicts", "--validate", "--cascade", "--dry-run", "-R", "--recursive"),
    *("--watch", "-w", "--no-headers", "--client", "--save-config"),
}
_WITH_A_FILE = ("-f", "--filename", "--patch-file", "--from-file")
# Any other wait would be for what a program of the input does, and no stand-in will.
_KUBERNETES_SEES_TO = re.compile(
    r"--for=delete|--filename=|-f=| (crd|customresourcedefinition|po|pod|deploy|deployment|ds|daemonset"
    r"|sts|statefulset|job|apiservice|certificate|issuer|clusterissuer)s?\b(?![=-])"
)
_CERTGEN_SWITCHES = ("--patch-mutating", "--patch-validating")  # these take a value only after =
_ADMISSION = "admissionregistration.k8s.io/v1"


def certgen_in(container: Object, namespace: str) -> Certgen | None:
    """By its flags, since its image is often mirrored under another name."""
    words = _words(container, namespace) or []
    verb = next((each for each in words[:2] if each in ("create", "patch")), "")
    flags: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            is_a_switch = name in _CERTGEN_SWITCHES or following.startswith("-")
            flags[name[2:]] = value if equals else "true" if is_a_switch else following
    targets = {"webhook-name", "apiservice-name", "crds"} if verb == "patch" else {"host"}
    if not verb or not {"secret-name", "namespace"} <= flags.keys() or not targets & flags.keys():
        return None
    keys = {
        "ca.crt": flags.get("ca-name", "ca"),
        "tls.crt": flags.get("cert-name", "cert"),
        "tls.key": flags.get("key-name", "key"),
    }
    secret = reference("v1", "Secret", flags["secret-name"], flags["namespace"])
    if verb == "create":
        hosts = [host for host in flags["host"].split(",") if host]  # a space after a comma becomes part of the name
        return Certgen(secret, hosts, keys, [], secret_type=flags.get("secret-type", "Opaque"))
    patches = [
        reference(_ADMISSION, f"{kind.title()}WebhookConfiguration", flags["webhook-name"])
        for kind in ("validating", "mutating")
        if flags.get("webhook-name") and flags.get(f"patch-{kind}", "true").lower() not in ("false", "0", "f")
    ]
    patches += [
        reference("apiregistration.k8s.io/v1", "APIService", name) for name in [flags.get("apiservice-name")] if name
    ]
    patches += [
        reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
        for name in flags.get("crds", "").split(",")
        if name
    ]
    return Certgen(secret, [], keys, patches, flags.get("patch-failure-policy", ""), flags.get("patch-mode", "update"))


def kubectl_in(container: Object, pod: Object, namespace: str) -> list[str] | None:
    """The arguments of one kubectl command that needs nothing from its image, with a stand-in's paths for its files."""
    words = _words(container, namespace)
    if (
        words
        and posixpath.basename(words[0]) in _SHELLS
        and len(words) == 3
        and re.fullmatch(r"-[euxc]*c[eux]*", words[1])
    ):
        words = _simple_command(words[2])
    elif words and not container.get("command") and "kubectl" in container.get("image", "") and words[0] != "kubectl":
        words = ["kubectl", *words]
    if not words or posixpath.basename(words[0]) != "kubectl":
        return None
    rest, arguments, verb = iter(words[1:]), [], ""
    for word in rest:
        flag, equals, value = word.partition("=")
        if not word.startswith("-") or word == "-":
            verb = verb or word
        elif flag in _WITH_A_VALUE:
            value = value if equals else next(rest, "")
            if flag in _WITH_A_FILE and not (value := _mounted(value, container, pod)):
                return None
            word = f"{flag}={value}"
        elif flag not in _SWITCHES:
            return None
        arguments.append(word)
    is_for_a_program = verb == "wait" and not _KUBERNETES_SEES_TO.search(" ".join(arguments))
    return arguments if verb in _VERBS and not is_for_a_program else None


def _words(container: Object, namespace: str) -> list[str] | None:
    """With $(VARIABLE) filled in. None if only the cluster knows one."""
    known: dict[str, str] = {}
    for each in container.get("env", []):
        if dig(each, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            known[each["name"]] = namespace
        elif "valueFrom" not in each:
            known[each["name"]] = each.get("value", "")
    words = [*container.get("command", []), *container.get("args", [])]
    filled = [_VARIABLE.sub(lambda found: known.get(found[1], found[0]), each) for each in words]
    return None if any("$(" in each for each in filled) else filled


def _simple_command(script: str) -> list[str] | None:
    script = script.strip().replace("\\\n", " ")
    with suppress(ValueError):
        return None if _SHELL_SYNTAX.search(_QUOTED.sub("", script)) else shlex.split(script)
    return None


def _mounted(path: str, container: Object, pod: Object) -> str:
    """Empty if it is not in a ConfigMap or a Secret that the container mounts."""
    filled = {each["name"] for each in pod.get("volumes", []) if each.keys() & {"configMap", "secret", "projected"}}
    folders = [
        posixpath.normpath(each["mountPath"]) for each in container.get("volumeMounts", []) if each["name"] in filled
    ]
    whole = posixpath.normpath(posixpath.join(container.get("workingDir") or "/", path))
    is_there = "," not in path and "://" not in path and any(f"{whole}/".startswith(f"{each}/") for each in folders)
    return MOUNTS + whole if is_there and path != "-" else ""
