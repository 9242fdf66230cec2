"""The list of deploy tools. To add a tool, write its folder and list its definition here."""

from collections.abc import Iterable
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, annotations_of, describe
from hookrace.installers.argocd import tool as argocd
from hookrace.installers.direct import tool as direct
from hookrace.installers.flux import tool as flux
from hookrace.installers.gitops.declarations import DeclarationReader
from hookrace.installers.helm import tool as helm
from hookrace.installers.kubectl import tool as kubectl
from hookrace.installers.olm import tool as olm
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.manifest import Document

TOOLS: tuple[ToolDefinition, ...] = (
    kubectl.DEFINITION,
    kubectl.SERVER_SIDE_DEFINITION,
    helm.DEFINITION,
    argocd.DEFINITION,
    flux.DEFINITION,
    olm.DEFINITION,
    direct.DEFINITION,
)
TOOL_OPTIONS = {tool.option: tool for tool in TOOLS if tool.option}
DECLARATION_READERS = {tool.option: tool.declaration_reader for tool in TOOLS if tool.declaration_reader}
# Without --tool, Helm installs charts and kubectl applies everything else.
_DEFAULT = replace(helm.DEFINITION, option="", requires_chart=False)


def parse_tool_name(text: str) -> str:
    """Return the canonical spelling of a value of --tool. Raise InputError if no tool has that name."""
    option = text.strip().lower()
    if option not in TOOL_OPTIONS:
        raise InputError(f"--tool cannot be {text!r}. Accepted: {', '.join(TOOL_OPTIONS)}.")
    return option


def tool_for_option(option: str | None) -> ToolDefinition:
    """Return the tool that a parsed value of --tool selects. None selects the default."""
    return _DEFAULT if option is None else TOOL_OPTIONS[option]


def reader_of(obj: Object) -> DeclarationReader | None:
    """Return the reader of a custom resource that declares releases, or None for any other object."""
    return next((reader for reader in DECLARATION_READERS.values() if reader.is_declaration(obj)), None)


def tool_option_for_earlier_version(option: str | None) -> str | None:
    """Return the value of --tool with which to read --from. The earlier version of a chart may be plain manifests."""
    return None if tool_for_option(option).requires_chart else option


def notes_on_ignored_annotations(documents: Iterable[Document]) -> list[str]:
    """Return a note about the first document that has annotations for a tool other than its own deploy tool."""
    for document in documents:
        installed_by = document.origin.deploy_tool
        for tool in TOOLS:
            if installed_by in tool.installers or tool.exclusive_annotations.isdisjoint(annotations_of(document.obj)):
                continue
            program = installed_by.name.partition("-")[0]  # without a variant, such as "-server-side"
            return [
                f"{document.file}:{document.line}: {describe(document.obj)} has {tool.exclusive_annotations_text}, "
                f"which {program} ignores. "
                f"If {tool.for_manifests.display_name} installs this object, pass --tool {tool.option}."
            ]
    return []
