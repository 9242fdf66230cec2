import base64

from hookrace.observe.dump import Redactor

SECRET = {
    "data": {"password": base64.b64encode(b"hunter2-hunter2\n").decode(), "flag": base64.b64encode(b"true").decode()}
}


def test_values_keys_and_tokens_are_hidden_but_ordinary_words_are_not():
    key = "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----"
    text = f"true hunter2-hunter2 {SECRET['data']['password']} {key} Bearer abcdefghijk end"
    assert Redactor([SECRET]).text(text) == "true [redacted] [redacted] [redacted] Bearer [redacted] end"


def test_a_literal_credential_in_a_pod_is_hidden():
    env = [{"name": "API_TOKEN", "value": "x"}, {"name": "MODE", "value": "x"}]
    assert [each["value"] for each in Redactor([]).value({"env": env})["env"]] == ["[redacted]", "x"]
