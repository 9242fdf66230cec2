"""Three working installs, and copies of them with one typo each.

In their files, <<TYPE TEXT>> marks a reference that can get a typo. Each copy has an @ID@ of its own, which is its
namespace, so that all fit on one plain cluster. Their image is the toy server, which every node has.
"""

import random
import re
import string
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from hookrace.machine import pod_image
from hookrace.stand_ins.pki import Authority

INSTALL_FORMATS = ("files", "chart", "kustomization")
_REFERENCE = re.compile(r"<<(\w+) (\S+?)>>")


@dataclass(frozen=True)
class InstallCopy:
    id: str
    install: str
    folder: Path
    reference_type: str = ""  # what the misspelt text is, such as "port". Empty for a control
    typo: str = ""


def controls(folder):
    return [_write(install, f"sound-{install}", folder) for install in INSTALL_FORMATS]


def with_typos(folder, count, seed):
    rng = random.Random(seed)
    places = [
        (install, file, reference.start())
        for install in INSTALL_FORMATS
        for file, text in _files_of(install).items()
        for reference in _REFERENCE.finditer(text)
    ]
    # Any two of these names differ in two letters or more, so that no typo turns one into another.
    names = [f"{first}{first}{second}{second}-system" for first in "bcd" for second in string.ascii_lowercase]
    return [
        _write(install, name, folder, (file, start), rng)
        for name, (install, file, start) in zip(names, rng.sample(places, count), strict=False)
    ]


def _files_of(install):
    root = Path(__file__).with_name(install)
    return {path.relative_to(root): path.read_text() for path in sorted(root.rglob("*.yaml"))}


def _write(install, name, folder, place=None, rng=None):
    authority = Authority()
    certificate, key = authority.issue([f"gate.{name}.svc"])
    encoded = {"@CA@": authority.pem, "@CERTIFICATE@": certificate, "@KEY@": key}
    values = {"@ID@": name, "@IMAGE@": pod_image.name()} | {
        placeholder: b64encode(pem).decode() for placeholder, pem in encoded.items()
    }
    reference_type = typo = ""
    for file, text in _files_of(install).items():
        if place and place[0] == file:
            reference = _REFERENCE.match(text, place[1])
            reference_type, word = reference[1], reference[2].replace("@ID@", name)
            wrong, line = _misspell(word, rng), text.count("\n", 0, place[1]) + 1
            text, typo = text[: reference.start()] + wrong + text[reference.end() :], f"{file}:{line} {word} -> {wrong}"
        text = re.sub(r"@[A-Z]+@", lambda placeholder: values[placeholder[0]], _REFERENCE.sub(r"\2", text))
        (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / file).write_text(text)
    return InstallCopy(name, install, folder / name, reference_type, typo)


def _misspell(word, rng):
    """One character is left out, doubled, changed, or swapped with the next."""
    position = rng.choice([index for index in range(1, len(word)) if word[index].isalnum()])
    replacement = rng.choice(string.digits if word.isdigit() else string.ascii_lowercase)
    before, letter, after = word[:position], word[position], word[position + 1 :]
    misspellings = {
        before + after,
        before + letter * 2 + after,
        before + replacement + after,
        before + after[:1] + letter + after[1:],
    }
    return rng.choice(sorted(misspellings - {word}))
