"""The workflow that `hookrace init` writes builds the server's image, or says why it only pulls."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from unit.cli.commands import invoke
from unit.fixes.test_source_changes import write
from unit.init.test_init import WORKFLOW, installed_from, repository  # noqa: F401 (a fixture)
from unit.samples import configuration, obj, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.cli.action import command_line
from hookrace.core.config import load_check_configs
from hookrace.machine import conda

GO_PROJECT = {"go.mod": "module example.com/acme/gate/v2\n", "cmd/main.go": "package main\n\nfunc main() {}\n"}
DOCKERFILE = """\
FROM golang:1.25 AS builder
ARG TARGETARCH
COPY go.mod go.sum* ./
COPY cmd/ \\
  # a comment
  cmd/
RUN GOARCH=${TARGETARCH} go build -o /out/manager ./cmd
FROM scratch
COPY --from=builder /out/manager .
ENTRYPOINT ["/manager"]
"""
MAKEFILE = "IMG ?= controller:latest\nTOOL ?= docker\ndocker-build: ## Build.\n\t$(TOOL) build -t ${IMG} .\n"
PLAIN_BUILD = "docker build --tag acme/gate:hookrace --file ./Dockerfile ."


def chart(image="acme/gate:1", command=None, folder="chart", more=()):
    server = workload(container={"image": image} | ({"command": [command]} if command else {}))
    return {
        f"{folder}/Chart.yaml": "apiVersion: v2\nname: gate\nversion: 1.0.0\n",
        f"{folder}/templates/all.yaml": text_of(service(), server, configuration(), *more),
    }


def second_server(image):
    selecting = obj("v1", "Service", "other", "guard", spec={"selector": {"app": "other"}, "ports": [{"port": 443}]})
    calling = webhook() | {"clientConfig": {"service": {"name": "other", "namespace": "guard"}}}
    return (
        selecting,
        workload("other", container={"image": image}),
        configuration(calling, kind="MutatingWebhookConfiguration"),
    )


def init(files):
    write(".", GO_PROJECT | files)
    return invoke("init").output


def jobs():
    return list(yaml.safe_load(WORKFLOW.read_text())["jobs"].values())


def build_scripts():
    return [step["run"] for job in jobs() for step in job["steps"] if "name" in step]


def images_that_run():
    """Return, by profile, what replaces each image when the Action gets the workflow's inputs."""
    images = {}
    for job in jobs():
        inputs = job["steps"][-1]["with"]
        flags = {name: inputs[name].split("\n") for name in ("image", "profile") if name in inputs}
        for config in load_check_configs(**flags, pull=inputs["pull"], dry_run=True):
            images[config.profile_name] = dict(Subject.from_config(config).install.inputs.images.node_names)
    return images


@pytest.mark.parametrize(
    ("makefile", "expected"),
    [
        ("", PLAIN_BUILD),
        (MAKEFILE, "make docker-build IMG=acme/gate:hookrace"),
        ("include make/*.mk\n", "make docker-build IMG=acme/gate:hookrace"),
        (MAKEFILE.replace("## Build.", "test"), PLAIN_BUILD),
        (MAKEFILE.replace("?= docker", "?= podman"), PLAIN_BUILD),
        (MAKEFILE.replace("?= docker", "= $(shell which podman || which docker)"), PLAIN_BUILD),
        (MAKEFILE.replace("${IMG}", "${IMG}-amd64"), PLAIN_BUILD),
        (MAKEFILE.replace("-t", "--push -t"), PLAIN_BUILD),
        (MAKEFILE.replace("-t", "--platform linux/amd64,linux/arm64 -t"), PLAIN_BUILD),
        (MAKEFILE + "\tdocker push $(IMG)\n", PLAIN_BUILD),
    ],
)
def test_make_is_used_only_if_it_does_nothing_but_build_the_named_image(makefile, expected):
    init(chart() | {"Dockerfile": DOCKERFILE, "Makefile": makefile, "make/image.mk": MAKEFILE})
    assert build_scripts() == [expected]
    assert images_that_run() == {"": {"acme/gate:1": "acme/gate:hookrace"}}


def test_the_makefile_gives_the_dockerfile_its_context_target_and_arguments():
    dockerfile = (
        "ARG GO\n" + DOCKERFILE.replace("1.25", "${GO}").replace("scratch", "scratch AS hook") + "FROM hook AS cli\n"
    )
    recipe = "\tdocker build -f hack/image --target {0} --build-arg GO=$(GO) --build-arg AT=$$(date) -t acme/{1} .\n"
    makefile = "GO := 1.25\nimages:\n" + recipe.format("hook", "hooks:$(shell date)") + recipe.format("cli", "gatectl")
    init(chart("acme/hooks:1") | {"hack/image": dockerfile, "Makefile": makefile})
    assert build_scripts() == [
        "docker build --tag acme/hooks:hookrace --file ./hack/image --target=hook --build-arg=GO=1.25 ."
    ]


@pytest.mark.parametrize(
    ("image", "command", "dockerfiles", "expected"),
    [
        ("acme/gate:1", None, ["Dockerfile", "Dockerfile.ubi", "tools/Dockerfile", "test/Dockerfile"], "Dockerfile"),
        ("acme/gate-webhook:1", None, ["Dockerfile", "Dockerfile.webhook"], "Dockerfile.webhook"),
        ("acme/webhook:1", None, ["cmd/agent/Dockerfile", "cmd/webhook/Dockerfile"], "cmd/webhook/Dockerfile"),
        ("controller:latest", "/manager", ["Dockerfile", "Dockerfile.ubi"], "Dockerfile"),
        ("acme/renamed:1", "/manager", ["Dockerfile"], "Dockerfile"),
        ("IMAGE", None, ["Dockerfile"], "Dockerfile"),
    ],
)
def test_the_servers_dockerfile_is_chosen(image, command, dockerfiles, expected):
    init(chart(image, command) | dict.fromkeys(dockerfiles, DOCKERFILE))
    *_, built, _, file, context = shlex.split(*build_scripts())
    assert (file, context, images_that_run()) == (f"./{expected}", ".", {"": {image: built}})


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (chart(), "has no Dockerfile"),
        (
            chart() | {"a/Dockerfile": DOCKERFILE, "b/Dockerfile": DOCKERFILE},
            "equally well: a/Dockerfile, b/Dockerfile",
        ),
        (chart("others/opa:1") | {"Dockerfile": DOCKERFILE}, "do not fit Dockerfile"),
        (chart("others/opa:1") | {"Dockerfile": "FROM a\nCOPY go.mod ./\n"}, "do not fit Dockerfile"),
        (chart("others/webhook:1") | {"webhook/Dockerfile": DOCKERFILE}, "do not fit webhook/Dockerfile"),
        (chart(command="/server") | {"Dockerfile": DOCKERFILE}, "do not fit Dockerfile"),
        (chart() | {"Dockerfile": "FROM scratch\nCOPY bin/${TARGETARCH}/gate /\n"}, "copies bin/amd64/gate"),
        (chart() | {"Dockerfile": "FROM a\nCOPY gate /\n", "gate": "", ".gitignore": "/gate"}, "copies gate"),
        (chart() | {"Dockerfile": 'FROM a\nCOPY . /\nCMD ["/gate"]\n'}, "starts gate"),
        (chart() | {"Dockerfile": "ARG BASE\nFROM $BASE\n"}, "the argument BASE"),
        (chart() | {"Dockerfile": "FROM a\nRUN --mount=type=ssh make\n"}, "needs a secret"),
        (
            chart(more=[workload("b", container={"image": "acme/gate:crds"})]) | {"Dockerfile": DOCKERFILE},
            "cannot tell its",
        ),
        (chart("controller:latest"), "is a placeholder"),
    ],
)
def test_where_it_cannot_tell_it_only_pulls_and_says_why(files, reason):
    assert reason in init(files)
    assert (build_scripts(), jobs()[0]["steps"][-1]["with"]) == ([], {"config": "hookrace.toml", "pull": True})


def test_of_several_programs_in_one_dockerfile_the_command_chooses_the_stage():
    stages = DOCKERFILE.replace("scratch", "scratch AS server") + 'FROM scratch\nCOPY .git /\nCMD ["/backup"]\n'
    output = init(chart(command="/manager", folder="a") | chart(folder="b") | {"Dockerfile": stages})
    assert build_scripts() == [PLAIN_BUILD.replace("Dockerfile", "Dockerfile --target=server")]
    assert "equally well" in output


def test_the_makefile_of_the_tests_may_name_the_servers_stage():
    stages = DOCKERFILE.replace("scratch", "scratch AS server") + 'FROM scratch\nCMD ["/backup"]\n'
    init(
        chart()
        | {
            "Dockerfile": stages,
            "e2e/Makefile": "a:\n\tcd ..; docker build --target server -t gate:dev .\n\tdocker build -t backup ..\n",
        }
    )
    assert build_scripts() == [PLAIN_BUILD.replace("Dockerfile", "Dockerfile --target=server")]


def test_another_projects_server_and_the_other_images_are_pulled():
    init(chart(more=second_server("others/injector:1")) | {"Dockerfile": DOCKERFILE})
    assert images_that_run() == {"": {"acme/gate:1": "acme/gate:hookrace", "others/injector:1": "others/injector:1"}}
    assert [(config.image, config.pull) for config in load_check_configs()] == [((), False)]


def test_profiles_share_a_job_unless_the_built_image_would_replace_another_program():
    charts = chart(folder="a") | chart("controller:latest", folder="b") | chart("others/opa:1", folder="c")
    init(charts | {"Dockerfile": DOCKERFILE})
    assert [job["steps"][-1]["with"]["profile"] for job in jobs()] == ["a\nb", "c"]
    assert images_that_run() == {
        "a": {"acme/gate:1": "acme/gate:hookrace"},
        "b": {"controller:latest": "acme/gate:hookrace"},
        "c": {"others/opa:1": "others/opa:1"},
    }


def test_every_ko_image_is_built_because_none_can_be_pulled():
    server, other = "ko://example.com/acme/gate/v2/cmd/Hook", "ko://example.com/acme/gate/v2/cmd/agent"
    init(chart(server, more=[workload("agent", container={"image": other})]))
    assert images_that_run() == {
        "": {name: f"{name.lower().replace('ko://', 'ko.local/')}:hookrace" for name in (server, other)}
    }


@pytest.mark.parametrize("uses_ko", [{".ko.yaml": ""}, {"Makefile": "include a.mk", "a.mk": "a:\n\t$(KO) build ./cmd"}])
def test_ko_builds_the_main_package_that_the_image_is_named_after(uses_ko):
    init(chart() | uses_ko | {"cmd/gate/main.go": GO_PROJECT["cmd/main.go"]})
    assert "-- example.com/acme/gate/v2/cmd/gate)" in build_scripts()[0]


def test_init_runs_no_program_of_the_repository():
    write(
        ".", {"program": "#!/bin/sh\ntouch ran\n", "hookrace.toml": 'manifests = ["chart"]\nhelm-bin = "./program"\n'}
    )
    Path("program").chmod(0o755)
    subprocess.run(["git", "config", "core.fsmonitor", "./program"], check=True)
    init(chart() | {"Dockerfile": DOCKERFILE, "Makefile": f"A := $(shell ./program)\nB != ./program\n{MAKEFILE}"})
    assert (len(build_scripts()), Path("ran").exists()) == (1, False)


# Each program that a step calls is replaced by this one, which records its arguments.
RECORDER = """#!/bin/sh
{ printf '%s\\0' "${0##*/}" "$@"; printf '\\1'; } >> "$RUNNER_TEMP/calls"
echo ko.local/built
"""


def run_steps(folder):
    """Run the workflow's scripts as GitHub does, and return the command lines that they and the Action start."""

    def evaluate(text):
        assert "${{" not in text.replace("${{ '${{' }}", "")
        return text.replace("${{ '${{' }}", "${{")

    write(folder, dict.fromkeys(["docker", "make", "go", "ko", "pip", "hookrace"], RECORDER))
    for program in folder.iterdir():
        program.chmod(0o755)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "RUNNER_TEMP": str(folder)}
    of_the_action = []
    for step in (step for job in jobs() for step in job["steps"]):
        if "run" in step:
            subprocess.run(["bash", "-e", "-c", evaluate(step["run"])], env=environment, check=True)
        elif step["uses"].startswith("acme/hookrace"):
            inputs = {
                name: evaluate(json.dumps(value) if value is True else value) for name, value in step["with"].items()
            }
            of_the_action.append(["hookrace", *command_line(inputs | {"out": "hookrace-out"})])
    return [call.split("\0")[:-1] for call in (folder / "calls").read_text().split("\1")[:-1]] + of_the_action


@pytest.mark.parametrize("is_from_github", [True, False], ids=["action", "pip"])
@pytest.mark.parametrize("tool", ["docker", "make", "ko"])
def test_the_workflow_runs_as_written_and_a_path_stays_text(monkeypatch, tmp_path_factory, is_from_github, tool):
    if not is_from_github:
        installed_from(monkeypatch, None)
    folder = '-a ${{ github.token }} $(touch ran) `touch ran` "it\'s" #é'
    files = {"docker": {"Dockerfile": DOCKERFILE}, "make": {"Dockerfile": DOCKERFILE, "Makefile": MAKEFILE}}
    write(folder, GO_PROJECT | chart() | chart("others/opa:1", folder="opa") | files.get(tool, {".ko.yaml": ""}))
    with monkeypatch.context() as inside:
        inside.chdir(folder)
        invoke("init")
    subprocess.run([conda.cached("actionlint", ["bin/actionlint"]) / "bin/actionlint", WORKFLOW], check=True)
    assert yaml.safe_load(WORKFLOW.read_text())["permissions"] == {"contents": "read"}

    calls, image = run_steps(tmp_path_factory.mktemp("runner")), "acme/gate:hookrace"
    expected = {
        "docker": ["docker", "build", "--tag", image, "--file", f"./{folder}/Dockerfile", f"./{folder}"],
        "make": ["make", "-C", f"./{folder}", "docker-build", f"IMG={image}"],
        "ko": ["docker", "tag", "ko.local/built", image],
    }
    assert expected[tool] in calls
    first, second = (set(call) - {"--", "--out=hookrace-out"} for call in calls if call[0] == "hookrace")
    both = {"hookrace", "check", f"--config={folder}/hookrace.toml", "--pull"}
    assert (first, second) == (both | {"--profile=chart", f"--image={image}"}, both | {"--profile=opa"})
    assert not list(Path().rglob("ran"))
