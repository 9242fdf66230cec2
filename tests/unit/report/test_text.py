"""Text from the cluster or the user stays text in every format."""

import io
import re
from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from unit.report.samples import HOSTILE, hostile

from hookrace.report import html, junit, markdown
from hookrace.report.plain_text import describe_outcome
from hookrace.report.terminal import print_result
from hookrace.report.text import printable

PIECES = ["::", "error", "##[", "#", " ", "\xa0", "\n", "\r", "\x1b", "\x85", "\u2028", "<i>", "`", "\\", "|", "*", "-"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)


def assert_inert(output):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]", output)
    assert "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


@settings(derandomize=True, deadline=None)
@given(texts)
def test_printable_gives_one_inert_line(text):
    assert_inert(printable(text))
    assert len(printable(text).splitlines()) <= 1


def test_printable_leaves_ordinary_text_alone():
    text = "tests/a.py::test_b[c] dial tcp [::1]:443 caf\xe9"
    assert printable(text) == text


@settings(derandomize=True, deadline=None, max_examples=20)
@given(texts)
@example(HOSTILE)
def test_terminal_and_xml(text):
    print_result(result := hostile(text), file=(file := io.StringIO()))
    assert_inert(file.getvalue() + describe_outcome(result.variants[0]))
    assert ElementTree.fromstring(junit.render(result).encode()).get("tests") == "4"


def test_markup_adds_no_element():
    def tags(page):
        return re.findall(r"</?\w+", page)

    def as_github(result):
        return MarkdownIt("commonmark").enable("table").render(markdown.render(result))

    assert tags(as_github(hostile())) == tags(as_github(hostile("plain")))
    page = "".join(html.render(hostile()))
    assert tags(page) == tags("".join(html.render(hostile("plain"))))
    assert "&lt;script&gt;" in page
    assert "\x1b" not in page
