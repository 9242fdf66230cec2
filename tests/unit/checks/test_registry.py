"""Situations and rules are found by listing the folders of the package."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

import hookrace
from hookrace.checks.framework.problems import Symptom
from hookrace.checks.registry import DETECTORS, RULES, SITUATIONS

PACKAGE = Path(hookrace.__file__).parent

NEW_SITUATION = '''
from hookrace.checks.framework.situations import situation

@situation("nap", pass_message="nothing happens")
def nap(lab, subject):
    """Do nothing for a while."""
'''
NEW_RULE = """
from hookrace.checks.framework.rules import Rule

RULE = Rule("oversleeps", "info", description="", how_detected="", how_to_fix="", situations=["nap"])

@RULE.detects(phase="nap")
def oversleeps(evidence):
    return []
"""


def test_a_new_folder_is_all_that_a_situation_and_its_rule_need(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "hookrace")
    (copy / "checks/nap").mkdir()
    (copy / "checks/nap/situation.py").write_text(NEW_SITUATION)
    (copy / "checks/nap/oversleeps.py").write_text(NEW_RULE)
    script = "from hookrace.checks.registry import *; print([*SITUATIONS][-1], [*RULES][-1])"
    listed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert listed.stdout.split() == ["nap", "oversleeps"]


def test_each_situation_is_in_the_folder_of_its_name():
    for name, situation in SITUATIONS.items():
        assert situation.steps.__module__ == f"hookrace.checks.{name.replace('-', '_')}.situation"


def test_each_rule_is_in_one_file_of_its_name_and_names_only_what_exists():
    for detector in DETECTORS:
        rule = detector.rule
        assert detector.detect.__module__.rpartition(".")[2] == rule.id.replace("-", "_")
        assert RULES[rule.id] is rule
        assert set(rule.situations) <= set(SITUATIONS)
        assert set(rule.makes_redundant) <= {*RULES, *Symptom}
        assert set(rule.redundant_with) <= set(RULES) - {rule.id}


def test_no_module_imports_a_rule():
    rule_modules = {detector.detect.__module__ for detector in DETECTORS}
    for file in (PACKAGE / "checks").rglob("*.py"):
        imports = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        imported = {node.module for node in imports}
        imported |= {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
        assert imported.isdisjoint(rule_modules), file
