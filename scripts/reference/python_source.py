"""Reads signatures, fields and docstrings from source files.

`inspect.signature` and `ast.unparse` format their results differently in different Python versions. Source text does
not vary, and also keeps type aliases and comments.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, Self


class Field(NamedTuple):
    name: str
    annotation: str
    description: str


@dataclass(frozen=True)
class Definition:
    """A class or a function, and the text of the file that defines it."""

    node: ast.ClassDef | ast.FunctionDef
    source: str

    @classmethod
    def all_in(cls, module: ModuleType) -> dict[str, Self]:
        """Return the module's top-level classes and functions by name."""
        source = inspect.getsource(module)
        nodes = ast.parse(source).body
        return {node.name: cls(node, source) for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def docstring(self) -> str:
        return ast.get_docstring(self.node) or ""

    @property
    def decorators(self) -> list[str]:
        return [self._text_of(decorator) for decorator in self.node.decorator_list]

    @property
    def return_annotation(self) -> str:
        returns = self.node.returns if isinstance(self.node, ast.FunctionDef) else None
        return self._text_of(returns) if returns else ""

    def signature(self, name: str) -> str:
        """Return the function's signature as a caller sees it: under `name`, and without `self` or `cls`."""
        lines = self.source.splitlines()[self.node.lineno - 1 : self.node.body[0].lineno - 1]
        header = textwrap.dedent("\n".join(line for line in lines if not line.lstrip().startswith("#")))
        header = re.sub(r"\b(self|cls)\b,?\s*", "", header.strip(), count=1)
        return name + header.removeprefix(f"def {self.name}").removesuffix(":")

    def methods(self) -> list["Definition"]:
        return [Definition(node, self.source) for node in self.node.body if isinstance(node, ast.FunctionDef)]

    def fields(self) -> Iterator[Field]:
        """Yield the annotated fields of a class, each with its pydantic description or else its comment."""
        for node in self.node.body:
            if isinstance(node, ast.AnnAssign):
                description = _description_argument(node.value) or self._comment_on(node)
                yield Field(self._text_of(node.target), self._text_of(node.annotation), description)

    def assigned_attributes(self) -> Iterator[Field]:
        """Yield the attributes that a method sets with `self.NAME = ...`, each with its comment."""
        for node in self.node.body:
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Attribute):
                yield Field(target.attr, "", self._comment_on(node))

    def _comment_on(self, node: ast.stmt) -> str:
        """Return the comment at the end of the statement's first line, or else the comment above the statement."""
        *lines_above, line = self.source.splitlines()[: node.lineno]
        if comment := line.partition("  # ")[2]:
            return comment
        comment_lines: list[str] = []
        while lines_above[-1].lstrip().startswith("# "):
            comment_lines.insert(0, lines_above.pop().lstrip().removeprefix("# "))
        return " ".join(comment_lines)

    def _text_of(self, node: ast.AST) -> str:
        return " ".join((ast.get_source_segment(self.source, node) or "").split())


def _description_argument(value: ast.expr | None) -> str:
    keywords = value.keywords if isinstance(value, ast.Call) else []
    return next((ast.literal_eval(keyword.value) for keyword in keywords if keyword.arg == "description"), "")
