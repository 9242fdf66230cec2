"""Any password, in any place of the input and however it is quoted, is in no output. Messages stay readable."""

import base64
import json
import os
import pydoc_data.topics
import random
import re
import shlex
import shutil
import string
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from e2e.together import HERE
from unit.checks.test_findings import subject_of, timeline_of
from unit.recordings import FAULTS, FOLDER, RECORDINGS
from unit.samples import configuration, obj, text_of, workload

from hookrace import Subject
from hookrace.analysis.judge import judge
from hookrace.checks import Request
from hookrace.checks.findings import findings
from hookrace.checks.variants import choose, variants_of
from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.config import Options
from hookrace.core.errors import InputError
from hookrace.core.result import Result
from hookrace.installers.gitops.sync_policy import Ignored
from hookrace.privacy import HIDDEN, PrivateValues
from hookrace.privacy.redaction import Unredacted, redacted
from hookrace.report import store, terminal
from hookrace.runner import session

INPUTS = HERE.parent / "faults"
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


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("place", PLACES)
def test_any_password_in_any_place_is_hidden_however_it_is_quoted(place):
    for password in passwords(place, 150):
        private = PrivateValues.of_objects([PLACES[place](password)])
        for name, quoting in QUOTINGS.items():
            said = f"spec.a: Invalid value: {quoting(password)} is not allowed"
            assert shown_of(password, said) or not password.isascii()  # the control: unredacted, it would show
            hidden = private.hide(said)
            assert shown_of(password, hidden) == [], (password, name, hidden)
            assert re.fullmatch(r"spec\.a: Invalid value: .*\[redacted\].* is not allowed", hidden, re.S)


@pytest.mark.parametrize(
    "encoding",
    [
        encoded,
        lambda text: quote(text, safe=""),
        lambda text: text.encode().hex(),
        lambda text: ", ".join(map(hex, text.encode())).join(("[]byte{", "}")),
        lambda text: " ".join(map(str, text.encode())).join("[]"),
    ],
)
def test_nor_does_another_encoding_show_it(encoding):
    for password in passwords("encoded", 200):
        hidden = PrivateValues.of_data([password]).hide(f"got {encoding(password)} here")
        assert re.fullmatch(r"got (\[\]byte\{|\[|%..)*\[redacted\](=*|\}|\]|(%..)*) here", hidden), (password, hidden)


@pytest.mark.parametrize("password", ['0zT\\`"', "a'b'c", "P@ss"])
@pytest.mark.parametrize("quoting", ["as it is", "%q", "YAML in single quotes", "a schema error"])
def test_nor_a_short_one(password, quoting):
    hidden = PrivateValues.of_data([password]).hide(f"got {QUOTINGS[quoting](password)} here")
    assert bare(hidden) == f"got{HIDDEN}here"


def test_a_default_of_a_chart_is_private_even_if_no_object_has_it():
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    (chart / "values.yaml").write_text("unused: Hunter7")
    (variant,) = variants_of(Subject.read(chart), choose(["upgrade"]))
    assert variant.private_values.hide("cannot use Hunter7") == f"cannot use {HIDDEN}"


def test_a_password_made_of_symbols_is_no_public_line_of_a_diff():
    private = PrivateValues.of_data(["!@#$%^&*", "value: {}"])
    assert (private.is_public('value: "!@#$%^&*"'), private.is_public("value: {}")) == (False, True)


def error_of(*paths, **options):
    with pytest.raises(InputError) as raised:
        Subject.read(*paths, **options)
    return str(raised.value)


FAILING_TEMPLATE = """{{ $pw := .Values.pw }}
{{ fail (printf "got %s %q %+q %v %#v %s %s %s %s end" $pw $pw $pw .Values .Values (toJson .Values) (toYaml .Values)
  (squote $pw) (toJson .Values | quote)) }}"""


@pytest.mark.parametrize("fault", ["schema", "template"])
def test_the_real_helm_quotes_no_password(fault):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    if fault == "template":
        (chart / "values.schema.json").unlink()
        (chart / "templates/g.yaml").write_text(FAILING_TEMPLATE)
    for password in (password for password in passwords(fault, 20) if not password.startswith("x")):
        Path("mine.yaml").write_text(yaml.safe_dump({"pw": password}))
        said = error_of(chart, values=["mine.yaml"])
        assert (shown_of(password, said), HIDDEN in said) == ([], True), (password, said)
        assert ("does not match pattern" if fault == "schema" else "got ") in said


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ('pw: "Xy7\'q9(Zk3"', "Xy7'q9(Zk3"),
        ("pw: *Hunter7", "Hunter7"),
        ("pw: {{Hunter7}}", "Hunter7"),
        ("Hunter7andmore", "Hunter7"),
    ],
)
def test_nor_one_of_a_values_file_that_yaml_reads_otherwise(text, password):
    Path("mine.yaml").write_text(text)
    assert shown_of(password, error_of(INPUTS / "leak-escaped/chart", values=["mine.yaml"])) == []


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("template", ["{{ fail .Values.pw }}", '{{ index .Values.pw "Hunter7" }}', "a: *Hunter7"])
def test_nor_one_of_the_chart_itself(template, packed):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    (chart / "values.yaml").write_text("pw: xHunter7")
    (chart / "templates/g.yaml").write_text(template)
    with tarfile.open("chart.tgz", "w:gz") as archive:
        archive.add(chart)
    said = error_of("chart.tgz" if packed else chart)
    assert ("unter7" in said, HIDDEN in said, "g.yaml" in said) == (False, True, True), said


def test_kustomize_quotes_no_value_of_an_inline_patch(kustomize, monkeypatch):
    monkeypatch.chdir(shutil.copytree(INPUTS / "leak-gitops-patch/flux", Path("flux")))
    said = error_of("f")
    assert ("Hunter7" in said, "must specify a target" in said) == (False, True), said


def test_the_values_that_a_helmrelease_takes_from_a_secret_are_in_no_file_afterwards(tmp_path):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("repository/chart"))
    source = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "me"}}
    spec = {"chart": {"spec": source}, "valuesFrom": [{"kind": "Secret", "name": "values"}]}
    secret = obj("v1", "Secret", "values", "acme", stringData={"values.yaml": "pw: xHunter7"})
    (chart.parent / "release.yaml").write_text(
        text_of(secret, obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "gate", "acme", spec=spec))
    )
    program = """
from pathlib import Path
from hookrace import Subject
(file,) = Subject.read("release.yaml").source.releases[-1].helm.values
print(file, Path(file).read_text(), sep="\\n")
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=chart.parent, capture_output=True, text=True, check=True)
    file, text = ran.stdout.splitlines()
    assert (text, Path(file).exists()) == ("pw: xHunter7", False)

    (chart / "templates/g.yaml").write_text("{{ fail .Values.pw }}")  # so that the command ends before any cluster
    (temporary := tmp_path / "temporary").mkdir()
    command, env = [sys.executable, "-m", "hookrace", "check", "release.yaml"], os.environ | {"TMPDIR": str(temporary)}
    ran = subprocess.run(command, cwd=chart.parent, env=env, capture_output=True, text=True)
    assert (ran.returncode, HIDDEN in ran.stderr, list(temporary.glob("**/*.yaml"))) == (2, True, [])


@pytest.mark.parametrize("source", ["env", "$ENV"])
def test_a_jq_expression_sees_no_environment_and_prints_nothing(source, monkeypatch, capfd):
    monkeypatch.setenv("FIELD", "data")
    live = obj("v1", "Secret", "a", data={"a": "Hunter7"})
    assert not Ignored(expressions=[f".[{source}.FIELD]"]).covers(live, ("data", "a"))
    assert Ignored(expressions=['select(.kind == "Secret") | debug | stderr | .data']).covers(live, ("data", "a"))
    assert "Hunter7" not in capfd.readouterr().err


PROSE = """This file explains the mapping of each tenant to a queue. Whoever has permission may renew a lease,
unless the recognized owner objects. A drain hangs while it is "idle".
See /home/runner/work/operator/charts for the upstream notes,
which were returned in 2024 with 8080 comments; however, nobody matches their pattern or reads the documentation."""
MESSAGES = [
    'resource mapping not found for name: "a" namespace: "" from "/home/runner/work/operator/charts/a.yaml"',
    "the server has returned no answer: dial tcp 10.96.0.1:8080: connect: connection refused; however, it hangs",
    "2024-01-02 unable to recognize it: the owner has no permission to renew the lease",
]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_long_text_in_a_secret_garbles_no_message_and_is_itself_hidden(message):
    private = PrivateValues.of_objects([obj("v1", "Secret", "a", stringData={"notes": f"{PROSE}\nword: sunshine"})])
    assert private.hide(message) == message
    assert private.hide(f"bad value {go_quoted(PROSE)}, or sunshine") == f'bad value "{HIDDEN}", or {HIDDEN}'


@pytest.mark.parametrize("recording", [name for name in RECORDINGS if name in FAULTS])
def test_nor_does_it_garble_a_finding(recording):
    subject, outcome = subject_of(recording), judge(timeline_of(recording))
    long_text = "\n".join([PROSE, pydoc_data.topics.topics["execmodel"], "idle", "returned"])
    found = findings([outcome], subject)
    result = Result(variants=[Unredacted.of(outcome, PrivateValues.of_data([long_text]))], findings=found)
    assert redacted(result, subject.source.private_values).findings == found


def test_a_word_of_messages_is_hidden_only_where_it_stands_as_a_value():
    said = 'it returned "returned" for state=returned'
    assert PrivateValues.of_data(["returned"]).hide(said) == f'it returned "{HIDDEN}" for state={HIDDEN}'


def test_the_words_around_a_password_stay():
    private = PrivateValues.of_data(["run with x7! last, please"])
    assert private.hide("it failed with x7! last week") == f"it failed with {HIDDEN} last week"


def test_the_denial_of_an_admission_policy_is_readable():
    validations = [{"expression": "has(object.metadata.labels.squad)", "message": "Zebras need a squad label!"}]
    policy = obj("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "a", spec={"validations": validations})
    said = "denied request: Zebras need a squad label! failed expression: has(object.metadata.labels.squad)"
    assert PrivateValues.of_objects([policy, configuration()]).hide(said) == said


def check_with(monkeypatch, timeline, *objects):
    """A whole check of a failing conversion. A stand-in for the runner delivers that timeline, with no cluster."""

    class Replaying:
        def __init__(self, pool, jobs, deliver):
            self.deliver = deliver

        def run(self, variants, more_follow=False):
            for variant in variants:
                outcome = judge(timeline).model_copy(update=variant.identity(Settings()))
                self.deliver(Unredacted.of(outcome, variant.private_values))

    monkeypatch.setattr(session, "Runner", Replaying)
    recorded = RECORDINGS["convert-not-served"]
    Path("install.yaml").write_text(f"{(HERE / recorded.install.path).read_text()}\n---\n{text_of(*objects)}")
    with session.Session(Settings()) as opened:
        return Request([Options(manifests=["install.yaml"], only=[recorded.only])]).run(lambda _: opened)


def test_a_private_value_that_is_a_word_of_the_error_changes_no_diagnosis(monkeypatch):
    recorded = (FOLDER / "convert-not-served.jsonl").read_text()
    values = {f"word-{at}": word for at, word in enumerate(sorted(set(re.findall(r"[a-z]+ [a-z]+", recorded))))}
    found = [
        check_with(monkeypatch, timeline_of("convert-not-served"), obj("v1", "ConfigMap", "a", data=data)).findings
        for data in ({}, values | {"a": "returned", "b": "idle"})
    ]
    assert "conversion-fails" in {finding.id for finding in found[0]}
    assert [finding.key for finding in found[1]] == [finding.key for finding in found[0]]


def test_no_report_of_a_check_holds_a_password_that_the_cluster_quoted(monkeypatch, capsys):
    planted = list(passwords("reports", len(PLACES)))
    error = "; ".join(f"Invalid value: {go_quoted(password)}" for password in planted)
    holder = obj("v1", "Secret", "a", stringData={f"key-{at}": password for at, password in enumerate(planted)})
    rejected = events.ObjectRejected(t=1, subject="Secret/a", namespace="default", error=error, text=error, bad=True)
    result = check_with(monkeypatch, [rejected.as_event(), *timeline_of("convert-not-served")], holder)
    store.save(result, Path("out"))
    terminal.print_result(result, Path("out"), verbose=True)
    outputs = [capsys.readouterr().out, *(file.read_text() for file in Path("out").glob("*") if file.is_file())]
    assert any(finding.summary.count(HIDDEN) > 3 for finding in result.findings)
    assert [run for password in planted for output in outputs for run in shown_of(password, output)] == []


def test_nor_does_the_error_that_ends_a_check(monkeypatch):
    failure = events.HarnessError(t=1, text='rejected "Hj4&p2<Wc8\\"v5"', bad_input=True).as_event()
    with pytest.raises(InputError, match=r'^rejected "\[redacted\]"$'):
        check_with(monkeypatch, [failure], obj("v1", "Secret", "a", stringData={"a": 'Hj4&p2<Wc8"v5'}))
