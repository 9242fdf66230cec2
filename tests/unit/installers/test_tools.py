"""The list of tools, and that no other code needs to know which tools there are."""

import ast
import io
import re
import tokenize
from pathlib import Path

import pytest
from unit.installers.bench import config_map, documents_of

import hookrace
from hookrace.core.errors import InputError
from hookrace.installers.argocd.tool import ARGO_CD
from hookrace.installers.flux.tool import FLUX_HELM_RELEASE
from hookrace.installers.kubectl.tool import KUBECTL_SERVER_SIDE
from hookrace.installers.tools import (
    TOOLS,
    notes_on_ignored_annotations,
    parse_tool_name,
    tool_option_for_earlier_version,
)

SOURCE = Path(hookrace.__file__).parent
GITOPS_NAME = re.compile(r"\bargo|argo_?cd|flux", re.IGNORECASE)
MAY_NAME_THEM = ("installers/argocd/", "installers/flux/", "installers/tools.py")
# These packages hold the advice, explanations and help that users read.
MAY_NAME_THEM_IN_TEXT = ("checks/", "core/config/", "cli/")
DEPLOY_TOOLS = [deploy_tool for tool in TOOLS for deploy_tool in tool.installers]


def source_files():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    return {name: file.read_text() for name, file in files.items()}


def is_a_sentence(token):
    return token.type not in (tokenize.NAME, tokenize.COMMENT) and len(token.string.split()) > 3


def test_argo_cd_and_flux_are_named_only_in_their_folders_in_the_list_and_in_advice():
    misplaced = []
    for name, text in source_files().items():
        if name.startswith(MAY_NAME_THEM) or not GITOPS_NAME.search(text):
            continue
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            is_advice = name.startswith(MAY_NAME_THEM_IN_TEXT) and is_a_sentence(token)
            if GITOPS_NAME.search(token.string) and not is_advice:
                misplaced.append(f"{name}:{token.start[0]}")
    assert misplaced == []


def test_no_code_outside_the_installers_imports_a_tool_in_order_to_ask_for_it():
    importers = []
    for name, text in source_files().items():
        if name.startswith("installers/") or "hookrace.installers." not in text:
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                imported = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
                if any(re.fullmatch(r"hookrace\.installers\.\w+\.tool", str(module)) for module in imported):
                    importers.append(name)
    assert importers == []


@pytest.mark.parametrize("deploy_tool", DEPLOY_TOOLS, ids=lambda deploy_tool: deploy_tool.name)
def test_each_listed_tool_can_install_and_says_so_under_its_own_name(bench, deploy_tool):
    installer = bench.installer(deploy_tool, config_map("settings"))
    bench.install(installer)
    assert installer.tool == deploy_tool
    assert bench.helm_calls if deploy_tool.installs_chart else bench.server.names("ConfigMap") == ["settings"]


def test_the_name_of_a_tool_is_read_leniently_and_an_unknown_name_gets_the_list():
    assert parse_tool_name(" Kubectl-Server-Side") == "kubectl-server-side"
    with pytest.raises(InputError, match=r"'olm'\. Accepted: kubectl, kubectl-server-side, helm, argocd, flux\."):
        parse_tool_name("olm")


def test_the_earlier_version_of_a_chart_need_not_be_a_chart():
    assert [tool_option_for_earlier_version(option) for option in ("helm", "flux", None)] == [None, "flux", None]


@pytest.mark.parametrize(("tool", "program"), [(KUBECTL_SERVER_SIDE, "kubectl"), (FLUX_HELM_RELEASE, "flux")])
def test_sync_waves_under_another_tool_get_one_note(tool, program):
    waves = [config_map(name, {"argocd.argoproj.io/sync-wave": "1"}) for name in ("a", "b")]
    (note,) = notes_on_ignored_annotations(documents_of(config_map("plain"), *waves, tool=tool))
    assert note.startswith("install.yaml:2: ConfigMap/a ")
    assert f"which {program} ignores" in note
    assert notes_on_ignored_annotations(documents_of(*waves, tool=ARGO_CD)) == []
