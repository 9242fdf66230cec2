import pytest

from hookrace.core.errors import InputError
from hookrace.manifests.reading.placeholders import load_template

HEAD = "apiVersion: v1\nkind: Thing\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
        return load_template(tmp_path / "a.yaml", {"id": "x1", "count": "3", "path": r"\1 ${id}"})

    return load


@pytest.mark.parametrize("written", ["$$(A)", "$id", "${other}", "1:30", "2020-01-01", "2020-01-01T00:00:00Z"])
def test_all_but_a_given_placeholder_stays_as_written(load, written):
    assert load(f"{HEAD}value: {written}\n")[0]["value"] == written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_placeholders_are_replaced_once_and_before_parsing(load, encoding):
    text = "---\n" + HEAD + "value: {name: é-${id}, replicas: ${count}, path: '${path}'}\n---\n"
    value = {"name": "é-x1", "replicas": 3, "path": r"\1 ${id}"}
    assert load(text.replace("\n", "\r\n"), encoding) == [{"apiVersion": "v1", "kind": "Thing", "value": value}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "---\nkind: Thing\n", r"a.yaml:4: .*lacks apiVersion\."),
        (HEAD + "---\njust words\n", r"a.yaml:4: .*lacks apiVersion and kind"),
        (HEAD + " a: b\n", r"a.yaml:3: broken YAML"),
    ],
)
def test_a_fault_has_its_file_and_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_file_is_the_users_to_correct(tmp_path):
    with pytest.raises(InputError, match=r"none.yaml: No such file"):
        load_template(tmp_path / "none.yaml", {})
