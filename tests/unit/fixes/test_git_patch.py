"""Whatever is edited and whichever lines are private, git applies the diff, and it shows no private line."""

import random

from unit.fixes.helpers import git_apply

from hookrace.fixes.text.edits import Edit, EditedText
from hookrace.fixes.text.git_patch import unified_diff


def is_public(line):
    return "private" not in line


def test_git_applies_every_diff_that_is_offered(tmp_path):
    chance, offered = random.Random(33), 0
    for _ in range(300):
        lines = [f"{chance.choice(['open', 'open', 'private'])} {number}\n" for number in range(chance.randrange(9))]
        draft = EditedText.unedited("".join(lines).removesuffix(chance.choice(["", "", "\n"])))
        for _ in range(chance.randint(1, 3)):
            ends = [at for at, character in enumerate(draft.text) if character == "\n"]
            start = chance.choice([0, *ends, len(draft.text)])
            end = chance.choice([start, start, next((at for at in ends if at > start), start)])
            draft = draft.with_edits([Edit(start, end, chance.choice(["\nnew", "new\n", " new", ""]))])
        if diff := unified_diff("file", draft.original, draft.edits, is_public, is_public):
            (tmp_path / "file").write_text(draft.original)
            git_apply(diff, tmp_path)
            assert ((tmp_path / "file").read_text(), "private" in diff) == (draft.text, False), diff
            offered += 1
    assert 50 < offered < 300
