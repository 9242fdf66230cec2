"""Any password, in any place of the input and however it is quoted, is hidden. Messages stay readable."""

import base64
import gzip
import json
import random
import re
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unit.privacy.passwords import HOLDERS, MARK, PLACES, PROSE, QUOTINGS, bare, encoded, go_quoted, passwords, shown_of
from unit.samples import configuration, obj, webhook

from hookrace.privacy import HIDDEN, PrivateValues, outline_of

MESSAGES = [
    'resource mapping not found for name: "a" namespace: "" from "/home/runner/work/operator/charts/a.yaml"',
    "the server has returned no answer: dial tcp 10.96.0.1:8080: connect: connection refused; however, it hangs",
    "2024-01-02 unable to recognize it: the owner has no permission to renew the lease",
]


@pytest.mark.parametrize("place", HOLDERS)
def test_a_value_is_in_no_outline_and_is_taken_out_of_text(place):
    private = PrivateValues.of_objects([HOLDERS[place]])
    outline = outline_of(HOLDERS[place], private.hide)
    assert outline["metadata"]["name"] == HOLDERS[place]["metadata"]["name"]
    assert [form for form in (MARK, base64.b64encode(MARK.encode()).decode()) if form in json.dumps(outline)] == []
    assert private.hide(f'cannot use "{MARK}" here') == f'cannot use "{HIDDEN}" here'


@pytest.mark.parametrize("host", ["127.0.0.1:9443", "hooks.acme.invalid:8443"])
def test_a_failed_call_still_names_the_host_of_a_url(host):
    private = PrivateValues.of_objects([configuration(webhook(clientConfig={"url": f"https://{host}/{MARK}"}))])
    assert private.hide(f'Post "https://{host}/{MARK}": dial tcp {host}') == f'Post "{HIDDEN}": dial tcp {host}'


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x17F), max_size=12))
def test_a_value_is_hidden_however_it_is_quoted(rest):
    value = MARK + rest
    private = PrivateValues.of_data({"a": value})
    for form in (value, json.dumps(value), quote(value, safe=""), base64.b64encode(value.encode()).decode()):
        assert private.hide(f"it says {form}").startswith((f"it says {HIDDEN}", f'it says "{HIDDEN}'))


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("Xk9&q7Zp2w<Lm4t", r"Xk9\u0026q7Zp2w\u003cLm4t"),
        (f"*{MARK}", MARK),
        (48151623421, "4.8151623421e+10"),
    ],
)
def test_a_value_that_go_or_helm_has_rewritten_is_hidden(value, said):
    assert PrivateValues.of_data([value]).hide(f"it says '{said}'") == f"it says '{HIDDEN}'"


def test_keys_and_tokens_that_a_program_prints_are_hidden_but_ordinary_words_are_not():
    key = "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----"
    private = PrivateValues.of_data(["true", "connection", "hunter2-hunter2"])
    text = f"true connection hunter2-hunter2 {key} Bearer abcdefghijk end"
    assert private.hide(text) == f"true connection {HIDDEN} {HIDDEN} Bearer {HIDDEN} end"


def test_helms_record_of_a_release_is_hidden_wherever_it_is_quoted():
    once = base64.b64encode(gzip.compress(MARK.encode() + bytes(range(99))))
    for quoted in (once.decode(), base64.b64encode(once).decode()):
        assert PrivateValues().hide(f"read {quoted} today") == PrivateValues.of_data("secret1x").hide(
            "read secret1x today"
        )


@pytest.mark.parametrize("start", range(100, 108))
def test_helms_record_is_hidden_when_quoted_from_the_middle_or_wrapped(start):
    once = base64.b64encode(gzip.compress(random.Random(1).randbytes(3000))).decode()
    twice = base64.b64encode(once.encode()).decode()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"release": twice}}
    private = PrivateValues() | PrivateValues.of_objects([secret | {"type": "helm.sh/release.v1"}])
    for record in (once, twice):
        lines = textwrap.wrap(record[start : start + 76 * 9], 76)
        for quoted in ("\n".join(lines), "\\n".join(lines), f"got {record[start : start + 24]}..."):
            assert not re.search("[A-Za-z0-9+/]{12}", private.hide(quoted))
    path = "GET /apis/admissionregistration/v1/validatingwebhookconfigurations"
    assert private.hide(path) == path


def test_the_rest_of_a_secret_of_helms_type_is_private_too():
    metadata = {"name": "a", "annotations": {"note": "qz7annotated"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"release": "qz7written"}}
    private = PrivateValues.of_objects([secret | {"type": "helm.sh/release.v1"}])
    assert "qz7" not in private.hide("got qz7annotated and qz7written")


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
def test_a_password_is_hidden_in_other_encodings(encoding):
    for password in passwords("encoded", 200):
        hidden = PrivateValues.of_data([password]).hide(f"got {encoding(password)} here")
        assert re.fullmatch(r"got (\[\]byte\{|\[|%..)*\[redacted\](=*|\}|\]|(%..)*) here", hidden), (password, hidden)


@pytest.mark.parametrize("password", ['0zT\\`"', "a'b'c", "P@ss"])
@pytest.mark.parametrize("quoting", ["as it is", "%q", "YAML in single quotes", "a schema error"])
def test_a_short_password_is_hidden(password, quoting):
    hidden = PrivateValues.of_data([password]).hide(f"got {QUOTINGS[quoting](password)} here")
    assert bare(hidden) == f"got{HIDDEN}here"


def test_a_password_made_of_symbols_is_no_public_line_of_a_diff():
    private = PrivateValues.of_data(["!@#$%^&*", "value: {}"])
    assert (private.is_public('value: "!@#$%^&*"'), private.is_public("value: {}")) == (False, True)


@pytest.mark.parametrize("message", MESSAGES)
def test_a_long_text_in_a_secret_garbles_no_message_and_is_itself_hidden(message):
    private = PrivateValues.of_objects([obj("v1", "Secret", "a", stringData={"notes": f"{PROSE}\nword: sunshine"})])
    assert private.hide(message) == message
    assert private.hide(f"bad value {go_quoted(PROSE)}, or sunshine") == f'bad value "{HIDDEN}", or {HIDDEN}'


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
