"""A chart whose charts/ folder lacks its dependencies is rendered by the real Helm, and is left as it was."""

from pathlib import Path

import pytest

from hookrace.core.errors import InputError
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.installers.sources.unavailable import SourcesUnavailable

URL = "https://charts.example"
TEMPLATE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}'}}"


def chart(folder, dependencies="", values=""):
    metadata = f"{{apiVersion: v2, name: {Path(folder).name}, version: 1.0.0, dependencies: [{dependencies}]}}"
    return {f"{folder}/Chart.yaml": metadata, f"{folder}/values.yaml": values, f"{folder}/templates/a.yaml": TEMPLATE}


def needs(name, repository=URL, more=""):
    return f"{{name: {name}, version: 1.x, repository: '{repository}', {more}}}, "


def rendered(*set_arguments, **sources):
    """Return the file of each object that the chart `app` renders, by the object's name."""
    before = sorted(Path().rglob("*"))
    helm = HelmOptions(set_arguments=set_arguments, sources=SourceResolver(sources, offline=True))
    documents = read_release(ReleaseSpec(("app",), helm=helm)).documents
    assert sorted(Path().rglob("*")) == before
    return {document.ref.name: document.file for document in documents}


def test_local_dependencies_are_added_at_any_depth_and_point_at_their_own_files(write_files):
    write_files(
        chart("app", needs("one", "file://../one")) | chart("one", needs("two", "file://../two")) | chart("two")
    )
    files = rendered()
    assert (set(files), files["one"]) == ({"app", "one", "two"}, "one/templates/a.yaml")


@pytest.mark.parametrize(
    "switch", ["condition: db.enabled", "tags: [storage]", "alias: other, condition: other.enabled"]
)
def test_a_dependency_that_the_values_switch_off_is_not_needed(write_files, switch):
    values = "{db: {enabled: false}, other: {enabled: false}, tags: {storage: false}}"
    write_files(chart("app", needs("db", more=switch), values) | chart("all/db"))
    switched_on = "db.enabled=true,other.enabled=true,tags.storage=true"
    assert list(rendered()) == ["app"]
    with pytest.raises(SourcesUnavailable):
        rendered(switched_on)
    assert len(rendered(switched_on, **{URL: "all"})) == 2


def test_all_missing_dependencies_are_listed_at_the_versions_of_the_lock_file(write_files):
    lock = "dependencies: [{name: one, version: 1.2.3}, {name: two, version: 1.10.0}]"
    write_files(chart("app", needs("one") + needs("two")) | {"app/Chart.lock": lock})
    with pytest.raises(SourcesUnavailable) as error:
        rendered()
    assert [source.chart for source in error.value.sources] == ["one 1.2.3", "two 1.10.0"]


def test_a_chart_of_the_first_api_version_lists_its_dependencies_in_requirements_yaml(write_files):
    old = {
        "app/Chart.yaml": "{apiVersion: v1, name: app, version: 1.0.0}",
        "app/requirements.yaml": f"dependencies: [{needs('db')}]",
    }
    write_files(chart("app") | old | chart("db"))
    assert set(rendered(**{URL: "db"})) == {"app", "db"}


def test_dependencies_that_form_a_cycle_are_refused(write_files):
    write_files(chart("app", needs("one", "file://../one")) | chart("one", needs("app", "file://../app")))
    with pytest.raises(InputError, match="contains the chart that depends on it"):
        rendered()


def test_the_files_that_a_dependencys_helmignore_names_are_not_rendered(write_files):
    ignored = {"one/.helmignore": "templates/README.md\n", "one/templates/README.md": "a: b\nnot YAML\n"}
    write_files(chart("app", needs("one", "file://../one")) | chart("one") | ignored)
    assert rendered() == {"app": "app/templates/a.yaml", "one": "one/templates/a.yaml"}
