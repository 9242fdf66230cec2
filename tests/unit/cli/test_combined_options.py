"""Any two options of a check that can go together, on each kind of input, as far as that needs no cluster."""

import io
import itertools
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installs.faults import BASE_INSTALL
from installs.inputs import INSTALLS
from unit.cli.commands import invoke
from unit.fakes.session import replay_timelines
from unit.samples import configuration, empty_image, obj, text_of

from hookrace import Subject
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError
from hookrace.machine import cache
from hookrace.report import store

INPUTS = INSTALLS.parent / "faults"
GATE = (INSTALLS / BASE_INSTALL.path).read_text()
SETTINGS = text_of(obj("v1", "ConfigMap", "settings", "default", data={"a": "b"}))
HELM_RELEASE = {"chart": {"spec": {"chart": "./chart", "sourceRef": {"name": "me"}}}, "values": {"a": "b"}}
APPLICATION = {"source": {"path": "chart"}, "destination": {"namespace": "acme"}}
FILES = {
    "gate.yaml": GATE,
    "settings.yaml": SETTINGS,
    "later.yaml": text_of(obj("v1", "ConfigMap", "later", "default")),
    "probe.yaml": text_of(obj("v1", "ConfigMap", "probe", "default")),
    "registered.yaml": text_of(configuration()),
    "values.yaml": "a: b",
    "chart/Chart.yaml": "{apiVersion: v2, name: gate, version: 0.1.0}",
    "chart/templates/all.yaml": GATE,
    "base/kustomization.yaml": "resources: [gate.yaml]",
    "base/gate.yaml": GATE,
    "flux.yaml": text_of(
        obj("v1", "Namespace", "flux"), obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", "flux", spec=HELM_RELEASE)
    ),
    "argo.yaml": text_of(
        obj("v1", "Namespace", "argo"), obj("argoproj.io/v1alpha1", "Application", "a", "argo", spec=APPLICATION)
    ),
    "tables.toml": "".join(
        f'[[release]]\nname = "{name}"\nmanifests = "{name}.yaml"\n' for name in ("gate", "settings")
    ),
    "profiles.toml": 'manifests = "gate.yaml"\n[profile.a]\n[profile.b]\nnamespace = "b"\n',
}
SOURCES = {
    "file": {"manifests": ["gate.yaml"]},
    "stdin": {"manifests": ["-"]},
    "kustomization": {"manifests": ["base"]},
    "chart": {"manifests": ["chart"]},
    "flux": {"manifests": ["flux.yaml"]},
    "argo": {"manifests": ["argo.yaml"]},
    "tables": {"config": "tables.toml"},
    "profiles": {"config": "profiles.toml"},
}
OPTIONS = {
    "--from git": {"from_": ["git:HEAD"]},
    "--from PATH": {"from_": ["gate.yaml"]},
    "--then": {"then": ["later.yaml"]},
    "--registered": {"registered": "registered.yaml"},
    "--probe": {"probe": ["probe.yaml"]},
    "--image": {"image": ["image.tar"]},
    "--namespace": {"namespace": "other"},
    "--values": {"values": ["values.yaml"]},
    "--helm-set": {"helm_set": ["a=c"]},
    "--release": {"release": "mine"},
    "--tool kubectl-server-side": {"tool": "kubectl-server-side"},
    "--tool argocd": {"tool": "argocd"},
    "--tool flux": {"tool": "flux"},
    "--only": {"only": ["upgrade"]},
    "--platform": {"platform": ["gke"]},
    "--nodes": {"nodes": 1},
    "--shard": {"shard": "2/2"},
    "--kubernetes-version": {"kubernetes_version": "1.31"},
    "--kind-image": {"kind_image": "kindest/node:v1.31.0"},
}
_FOR_A_CHART = {"--values", "--helm-set", "--release"}
REFUSED = {
    **dict.fromkeys(("file", "kustomization", "profiles"), _FOR_A_CHART),
    # kubectl would only store the objects that declare the release, and so install no webhook.
    **dict.fromkeys(("flux", "argo"), frozenset({"--values", "--helm-set", "--tool kubectl-server-side"})),
    "stdin": {*_FOR_A_CHART, "--from git"},
    "chart": set(),
    "tables": {*_FOR_A_CHART, "--from PATH", "--then", "--registered"},
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory, kustomize):
    folder = tmp_path_factory.mktemp("repository")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    empty_image(folder, "example.invalid/gate:1")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


@pytest.fixture(autouse=True)
def own_replays(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "saved_inputs_folder", lambda: tmp_path / "replays")


def read_and_plan(monkeypatch, **flags):
    for config in load_check_configs(**flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GATE.encode())))
        subject = Subject.from_config(config)
        assert subject.install.batches and subject.earlier.install.batches
        assert subject.install.private_values.is_public("gate")


@pytest.mark.parametrize(("source", "option"), list(itertools.product(SOURCES, OPTIONS)))
def test_each_option_on_each_kind_of_input_is_read_or_refused_in_words(source, option, repository, monkeypatch):
    monkeypatch.chdir(repository)
    if option in REFUSED[source]:
        with pytest.raises(InputError, match=f"{option.split()[0]}|no webhook"):
            read_and_plan(monkeypatch, **SOURCES[source], **OPTIONS[option])
    else:
        read_and_plan(monkeypatch, **SOURCES[source], **OPTIONS[option])


@pytest.mark.parametrize("source", ["chart", "flux", "tables"])
def test_all_the_options_that_an_input_takes_are_read_at_once(source, repository, monkeypatch):
    monkeypatch.chdir(repository)
    taken = [flags for option, flags in OPTIONS.items() if option not in {*REFUSED[source], "--from PATH"}]
    read_and_plan(monkeypatch, **SOURCES[source], **{key: value for flags in taken for key, value in flags.items()})


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations(OPTIONS, 2)))
def test_each_pair_of_options_is_read(first, second, repository, monkeypatch):
    monkeypatch.chdir(repository)
    source = "chart" if {first, second} & REFUSED["tables"] else "tables"
    read_and_plan(monkeypatch, **SOURCES[source], **OPTIONS[first] | OPTIONS[second])


def test_two_releases_each_have_their_earlier_one(repository, monkeypatch):
    monkeypatch.chdir(repository)
    (config,) = load_check_configs(config="tables.toml", from_="git:HEAD")
    subject = Subject.from_config(config)
    assert [subject.at(name).earlier.install.is_earlier_version for name in ("", "gate", "settings")] == [True] * 3


def checked(monkeypatch, command):
    """Run a check of one situation on an empty timeline. Return what it ran on, and its replay command."""
    runs = replay_timelines(monkeypatch)
    invoke(*shlex.split(command)[1:])
    ((variant, settings),) = runs
    (outcome,) = store.load(Path("hookrace-out")).variants
    return variant.subject.install.name, variant.subject.platforms, settings, outcome.rerun


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ("", "--no-pull --namespace default"),
        ('platform = "gke"\nkubernetes-version = "1.30"', "--no-pull --platform none --kubernetes-version 1.34"),
        ('shard = "2/2"', "--no-pull --shard 1/2"),
        ("", "--config other.toml"),
    ],
)
def test_a_replay_repeats_the_run_whatever_the_settings_say(settings, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(INPUTS / "replay-pulls", tmp_path / "here"))
    Path("hookrace.toml").write_text(Path("hookrace.toml").read_text() + settings)
    Path("other.toml").write_text('manifests = "gate.yaml"')
    first = checked(monkeypatch, f"hookrace check {flags} --only drain")
    assert "--pull" not in first[0]
    assert checked(monkeypatch, first[-1]) == first


def test_a_replay_names_no_default_that_the_settings_leave_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gate.yaml").write_text(GATE)
    assert checked(monkeypatch, "hookrace check gate.yaml --no-pull --only drain")[-1] == (
        "hookrace check gate.yaml --only drain"
    )


@pytest.mark.parametrize(
    "command",
    ["check chart", "run startup-matrix --install chart", "sweep startup-matrix --vary cert_lag=0..1 --install chart"],
)
def test_a_chart_is_rendered_for_the_kubernetes_of_the_node_image(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chart_that_names_its_kubernetes()
    for flags, said in (
        ("", r"rendered for v1\.34"),
        ("--kind-image kindest/node:v1.36.1", r"rendered for v1\.36"),
        ("--kind-image kindest/node:v1.28.0", r"rendered for v1\.28"),
    ):
        with pytest.raises(InputError, match=said):
            invoke(*f"{command} {flags}".split())


@pytest.mark.parametrize("command", ["check gate.yaml", "run startup-matrix", "doctor", "up"])
def test_a_version_that_the_node_image_contradicts_is_refused(command, repository, monkeypatch):
    monkeypatch.chdir(repository)
    flags = "--kind-image kindest/node:v1.36.1 --kubernetes-version 1.34"
    with pytest.raises(InputError, match=r"has Kubernetes 1\.36, but --kubernetes-version is 1\.34"):
        invoke(*f"{command} {flags}".split())


@pytest.mark.parametrize(
    "test",
    [
        "def test_it(hookrace_check): hookrace_check('chart')",
        "import pytest\n@pytest.mark.hookrace('startup-matrix', install='chart')\ndef test_it(outcome): pass",
    ],
)
def test_under_pytest_too(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chart_that_names_its_kubernetes()
    Path("test_it.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "--kind-image=kindest/node:v1.36.1"]
    assert "rendered for v1.36" in subprocess.run(command, capture_output=True, text=True).stdout


def chart_that_names_its_kubernetes():
    Path("chart/templates").mkdir(parents=True)
    Path("chart/Chart.yaml").write_text(FILES["chart/Chart.yaml"])
    Path("chart/templates/all.yaml").write_text('{{ fail (print "rendered for " .Capabilities.KubeVersion.Version) }}')


@pytest.mark.parametrize("name", ["admin.yaml", "wildcard.yaml"])
def test_an_install_that_may_register_its_webhooks_is_told_to_give_its_image(name):
    with pytest.raises(
        InputError, match=r"registers its webhooks at run time\. Run its real image, with --pull or --image"
    ):
        Subject.read(INPUTS / "self-registering-cluster-admin" / name)


def test_one_that_may_not_is_told_to_include_its_configuration(tmp_path):
    text = (INPUTS / "self-registering-cluster-admin/admin.yaml").read_text()
    (tmp_path / "view.yaml").write_text(text.replace("name: cluster-admin", "name: view"))
    with pytest.raises(InputError, match="Include the file with the MutatingWebhookConfiguration"):
        Subject.read(tmp_path / "view.yaml")
