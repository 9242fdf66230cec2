"""Random passwords, the places where an input can hold one, and the ways in which a program can quote one."""

import base64
import json
import random
import re
import shlex
import string
import textwrap

import yaml
from unit.samples import configuration, obj, webhook, workload

from hookrace.privacy import HIDDEN

MARK = "zq7xKmarker"


ALPHABETS = (
    string.ascii_letters + string.digits,
    string.ascii_letters + string.digits + string.punctuation,
    string.punctuation,
    string.ascii_letters + "\"'\\\t &<>%" * 3 + "éß§öЖ中😀",
)


def passwords(seed, count):
    chance = random.Random(seed)
    while count:
        password = "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(8, 24)))
        if len(bare(password)) >= 8:
            count -= 1
            yield password


def bare(text):
    """Without the escapes and quotes that a reader would see through."""
    text = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    return re.sub(r"""\\+[tn]?|["'`\s]""", "", text)


def shown_of(password, output):
    """The runs of five of its characters that the output has."""
    wanted, said = bare(password), bare(output.replace(HIDDEN, "\0"))
    return [wanted[at : at + 5] for at in range(len(wanted) - 4) if wanted[at : at + 5] in said]


def go_quoted(text):
    """Stands in for Go's %q, which leaves printable letters as they are."""
    return json.dumps(text, ensure_ascii=False)


def go_json(text):
    return go_quoted(text).translate({ord(char): f"\\u{ord(char):04x}" for char in "&<>"})


def encoded(text):
    return base64.b64encode(text.encode()).decode()


QUOTINGS = {
    "as it is": str,
    "%q": go_quoted,
    "Go's JSON": go_json,
    "ASCII JSON": json.dumps,
    "JSON in a log line": lambda text: go_quoted(go_quoted(go_json(text))),
    "YAML in single quotes": lambda text: "'" + text.replace("'", "''").replace(" ", "\n  ") + "'",
    "YAML in double quotes": lambda text: yaml.safe_dump(text, default_style='"', width=999),
    "a schema error": lambda text: "'" + go_quoted(text)[1:-1].replace('\\"', '"').replace("'", "\\'") + "'",
    "a shell": shlex.quote,
    "Python": repr,
    "folded white space": lambda text: textwrap.shorten(go_quoted(text), 999),
}


PLACES = {
    "a Secret": lambda password: obj("v1", "Secret", "a", data={"a": encoded(password)}),
    "stringData": lambda password: obj("v1", "Secret", "a", stringData={"a": password}),
    "a file": lambda password: obj("v1", "ConfigMap", "a", data={"a": f"[db]\nword = {password}\n" + "# text\n" * 50}),
    "JSON": lambda password: obj("v1", "ConfigMap", "a", data={"a": json.dumps({"word": password, "n": 1})}),
    "a variable": lambda password: workload(container={"env": [{"name": "A", "value": password}]}),
    "a URL": lambda password: workload(container={"env": [{"name": "A", "value": f"pg://me:{password}@db/app"}]}),
    "a flag": lambda password: workload(container={"args": [f"--word={password}"]}),
    "a short flag": lambda password: workload(container={"args": [f"-p{password}"]}),
    "a script": lambda password: workload(container={"command": ["sh", "-c", f"run {shlex.quote(password)} now"]}),
    "an annotation": lambda password: obj("v1", "Service", "a", metadata={"annotations": {"a": password}}),
    "a custom object": lambda password: obj("example.com/v1", "Login", "a", spec={"a": [{"b": password}]}),
}


HOLDERS = {
    "secret": obj("v1", "Secret", "a", data={"a": base64.b64encode(MARK.encode()).decode()}),
    "string-data": obj("v1", "Secret", "a", stringData={"a": MARK}),
    "config-map": obj("v1", "ConfigMap", "a", data={"app.ini": f"[db]\nword = {MARK}\n"}),
    "variable": workload(container={"env": [{"name": "HARMLESS", "value": f"postgres://app:{MARK}@db/app"}]}),
    "argument": workload(container={"args": [f"--anything={MARK}"]}),
    "command": workload(container={"command": ["sh", "-c", f"run {MARK}"]}),
    "probe-header": workload(container={"livenessProbe": {"httpGet": {"httpHeaders": [{"name": "a", "value": MARK}]}}}),
    "hook": workload(container={"lifecycle": {"preStop": {"exec": {"command": [MARK]}}}}),
    "volume": workload(pod={"volumes": [{"name": "a", "flexVolume": {"options": {"a": MARK}}}]}),
    "annotation": obj("v1", "Service", "a", metadata={"annotations": {"a": MARK}}),
    "url": configuration(webhook(clientConfig={"url": f"https://far.invalid/{MARK}"})),
    "login": configuration(webhook(clientConfig={"url": f"https://me:{MARK}/a@far.invalid/"})),
    "custom-object": obj("example.com/v1", "Widget", "a", spec={"selector": MARK, "type": MARK}),
    "unknown-field": obj("v1", "Pod", "a", spec={"addedInALaterKubernetes": MARK}),
}


PROSE = """This file explains the mapping of each tenant to a queue. Whoever has permission may renew a lease,
unless the recognized owner objects. A drain hangs while it is "idle".
See /home/runner/work/operator/charts for the upstream notes,
which were returned in 2024 with 8080 comments; however, nobody matches their pattern or reads the documentation."""
