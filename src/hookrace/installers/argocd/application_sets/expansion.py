"""Makes the Applications of an ApplicationSet, as its controller would."""

from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig
from hookrace.installers.argocd.application_sets.generators import Generators
from hookrace.installers.argocd.application_sets.specs import ApplicationSetSpec
from hookrace.installers.argocd.application_sets.templates import TemplateEngine
from hookrace.installers.gitops.declaration_errors import DeclarationError, LeaveOut
from hookrace.installers.gitops.declarations import ReadingContext, parse_spec
from hookrace.installers.helm.values import merge_values
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.cleaning import without_nulls
from hookrace.manifests.reading.limits import InputAllowance
from hookrace.manifests.reading.parsing import parse


def applications_of(document: Document, context: ReadingContext) -> list[Document]:
    """Return the generated Applications. Each has the file and the line of the ApplicationSet."""
    spec = parse_spec(document, ApplicationSetSpec)
    engine = TemplateEngine(spec.go_template, context.defaults.helm)
    generators = Generators(document, context, engine)
    # The template as it was written still has the nulls of its Helm values.
    template = dig(document.uncleaned_object, "spec", "template") or spec.template
    applications = []
    for written in spec.generators:
        parameter_sets = generators.parameters_of(written)
        settings = generators.parse(written).settings
        own_template = merge_values(template, _without_empty_fields(settings.template if settings else {}))
        for application, patch in engine.render([own_template, spec.template_patch], parameter_sets):
            for parsed in parse(patch, f"{document.file}: templatePatch", InputAllowance()):
                application = merge_values(application, parsed.value or {})
            applications.append(_as_document(application, document))
    if not applications:
        raise LeaveOut("its generators yield no Application (a cluster generator needs the clusters' Secrets)")
    return applications


def _without_empty_fields(template: Object) -> Object:
    """A generator's template must have some fields, so it has them empty where the ApplicationSet's are to apply."""
    fields = {
        key: _without_empty_fields(value) if isinstance(value, dict) else value for key, value in template.items()
    }
    return {key: value for key, value in fields.items() if value not in ("", {})}


def _as_document(application: object, application_set: Document) -> Document:
    name = dig(application, "metadata", "name")
    if not isinstance(application, dict) or not isinstance(name, str) or not name or "{{" in name:
        raise DeclarationError(application_set, "generates an Application without a valid name. Correct its template.")
    metadata = application["metadata"] | {"namespace": application_set.ref.namespace}
    obj = application | {"apiVersion": application_set.obj["apiVersion"], "kind": "Application", "metadata": metadata}
    if not isinstance(metadata.get("annotations") or {}, dict):
        raise InputError(f"{application_set.file}: the annotations of {name} are not a mapping. Correct the template.")
    return replace(application_set, obj=without_nulls(obj), uncleaned_object=obj)
