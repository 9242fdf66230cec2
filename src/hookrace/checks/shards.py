"""Splits a check's situations over machines, and judges their merged results as one check."""

from collections.abc import Sequence

from hookrace.checks.findings import MEANINGS, settled
from hookrace.checks.profiles import shown_once
from hookrace.checks.situations import SITUATIONS
from hookrace.core.result import Finding, Result, Shard
from hookrace.fixes import diffs, git_patch
from hookrace.manifests.strategic_merge import parts_of
from hookrace.report.merge import merge
from hookrace.runner import variants
from hookrace.runner.variants import Variant

_ORDER = [each.name for each in SITUATIONS]


def deal(selected: Sequence[Variant], index: int, count: int, settings: object = None) -> tuple[list[Variant], Shard]:
    """The first shard lists the skipped ones. One that had nothing else would report that it tested nothing."""
    mine, shard = variants.shard([each for each in selected if not each.skipped], index, count, settings)
    return [each for each in selected if each in mine or (each.skipped and index == 1)], shard


def merged(results: Sequence[Result]) -> Result:
    """As `merge`, but the shards of one check give the findings that a whole run would."""
    result = merge(list(results))
    if not result.check or not all(each.shard and each.check for each in results):
        return result
    result.variants.sort(key=lambda each: (each.scenario != "check", _position(each.params.get("situation"))))
    position = {each.id: at for at, each in enumerate(result.variants)}
    found = sorted(result.findings, key=lambda each: position.get(each.variant, 0))
    result.findings = shown_once(
        [
            each
            for name in dict.fromkeys(str(each.params.get("profile", "")) for each in result.variants) or [""]
            for each in settled(
                _of_a_profile(found, name), [one for one in result.check.webhooks if one.profile == name]
            )
        ]
    )
    result.check.unmatched = unmatched(result)
    _join_fixes(result, [each.check.diff for each in results if each.check])
    return result


def unmatched(result: Result) -> list[str]:
    """An accepted key is unmatched only if every situation that could show it has finished."""
    assert result.check
    ran = {each.params.get("situation") for each in result.variants}
    ran -= {
        each.params.get("situation")
        for each in result.variants
        if each.verdict in ("error", "stuck") and each.scenario == "check"
    }
    missing = []
    for key in result.check.accepted_keys:
        meaning = MEANINGS.get(key.partition(":")[0])
        needed = (meaning.situations.split() or _ORDER) if meaning else []
        if ran.issuperset(needed) and not any(key in each.every_key for each in result.findings):
            missing.append(key)
    return missing


def _of_a_profile(found: Sequence[Finding], name: str) -> list[Finding]:
    own = (each for each in found if name in (each.profiles or [""]))
    return [each.model_copy(update={"profiles": [name] if name else []}) for each in own]


def _position(situation: object) -> int:
    return _ORDER.index(str(situation)) if situation in _ORDER else len(_ORDER)


def _join_fixes(result: Result, of_shards: Sequence[str]) -> None:
    """Two diffs of one file may not apply one after the other, and the files are not here to make a new one."""
    assert result.check
    files = [name for each in set(of_shards) for name in git_patch.files_in(each)]
    if (clash := len(files) > len(set(files))) or result.check.kustomize_patch:
        patches = [patch for each in result.findings if each.is_to_be_fixed for patch in parts_of(each.patch)]
        result.check.kustomize_patch = diffs.for_kustomize(patches)
    if clash:
        result.check.diff = result.check.diff_folder = ""
        for each in (each for each in result.findings if each.changed_files):
            each.changed_files = []
            each.change = "Several shards change one file, so only the fixes.diff of its own shard has it."
