"""docs/reference/python-api.md: the pytest marker, the fixtures and the names in `hookrace.__all__`."""

import inspect
import sys
from collections.abc import Iterator

import hookrace
from hookrace import plugin
from hookrace.core.config import Topic, option_fields
from hookrace.core.scenario_spec.parameters import Parameter

from .markdown import code, code_block, code_list, docstring_blocks, prose, table
from .python_source import Definition

# A member whose docstring has this word is left out, and so is a member without a docstring.
_INTERNAL = "Internal"
# Users create a Subject with its methods, and never set or read its fields.
_CLASSES_WITH_INTERNAL_FIELDS = (hookrace.Subject,)
_ALIAS_DESCRIPTIONS = {"Object": "A Kubernetes object as a plain dictionary. This is an alias of `dict[str, Any]`."}


def python_api_page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "Installing hookrace registers a pytest plugin with [one marker](#the-marker) and [fixtures](#fixtures). The "
        "`hookrace` package exports the [classes and functions](#classes-and-functions) below. Its submodules are not "
        "public. The plugin's command-line options are in [Commands and options](options.md#pytest-options)."
    )
    yield from _marker_section()
    yield "## Fixtures"
    for definition in Definition.all_in(plugin).values():
        if any(decorator.startswith("pytest.fixture") for decorator in definition.decorators):
            yield f"### {definition.name}"
            yield code_block("python", f"{definition.name}: {definition.return_annotation}")
            yield from docstring_blocks(definition.docstring)
    yield "## Classes and functions"
    yield ", ".join(f"[`{name}`](#{_anchor(name)})" for name in hookrace.__all__)
    for name in hookrace.__all__:
        yield from _exported_name(name)


def _marker_section() -> Iterator[str]:
    yield "## The marker"
    yield code_block("python", "@pytest.mark.hookrace(scenario, **values)")
    yield (
        "Runs the test once for each variant, which is one combination of the scenario's parameter values. The test "
        "must take the `outcome` fixture. `scenario` is a name from `hookrace list`, or a `Scenario`. Each keyword "
        "argument gives a value, or a list of values, for one parameter of the scenario."
    )
    keywords = [
        field.keyword for field in option_fields() if field.topic is Topic.INSTALL and field.name != "manifests"
    ]
    yield (
        "To run the scenario on your own install, pass `install` with a path, a list of paths or a `Subject`. Together "
        f"with paths, these arguments work like [the corresponding flags](options.md#commands): {code_list(keywords)}."
    )


def _heading(name: str) -> str:
    """Return a heading that differs in more than case from the others, so that `Scenario` and `scenario` get links."""
    value = getattr(hookrace, name)
    return f"{'function' if inspect.isfunction(value) else 'type' if name in _ALIAS_DESCRIPTIONS else 'class'} {name}"


def _anchor(name: str) -> str:
    return _heading(name).lower().replace(" ", "-")


def _exported_name(name: str) -> Iterator[str]:
    yield f"### {_heading(name)}"
    if name in _ALIAS_DESCRIPTIONS:
        yield _ALIAS_DESCRIPTIONS[name]
        return
    value = getattr(hookrace, name)
    definition = Definition.all_in(sys.modules[value.__module__])[name]
    if inspect.isclass(value):
        yield from _class_blocks(value, definition)
    else:
        yield code_block("python", definition.signature(name))
        yield from docstring_blocks(definition.docstring)


def _class_blocks(cls: type, definition: Definition) -> Iterator[str]:
    methods = {method.name: method for method in definition.methods()}
    if issubclass(cls, Parameter):  # Users never call the constructors that other classes define.
        yield code_block("python", methods["__init__"].signature(definition.name).removesuffix(" -> None"))
    yield from docstring_blocks(definition.docstring)

    public = [
        method
        for name, method in methods.items()
        if not name.startswith("_") and method.docstring and _INTERNAL not in method.docstring
    ]
    properties = [method for method in public if {"property", "cached_property"} & set(method.decorators)]
    attributes = [] if cls in _CLASSES_WITH_INTERNAL_FIELDS else list(map(tuple, definition.fields()))
    if "__init__" in methods and not issubclass(cls, Parameter):
        attributes += map(tuple, methods["__init__"].assigned_attributes())
    attributes += [(getter.name, getter.return_annotation, getter.docstring) for getter in properties]
    rows = [
        (code(name), code(annotation), _sentence(description))
        for name, annotation, description in attributes
        if not name.startswith("_")
    ]
    yield table(["Attribute", "Type", "Description"], rows)

    for method in public:
        if method not in properties:
            qualified_name = f"{definition.name}.{method.name}"
            decorators = "".join(f"@{decorator}\n" for decorator in method.decorators)
            yield f"#### {qualified_name}"
            yield code_block("python", decorators + method.signature(method.name))
            yield from docstring_blocks(method.docstring)


def _sentence(text: str) -> str:
    return prose(f"{text[0].upper()}{text[1:].removesuffix('.')}.") if text else ""
