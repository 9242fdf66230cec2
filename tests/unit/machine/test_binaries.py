"""Finding kind, kubectl and Helm."""

import os
import platform

import pytest

from hookrace.core.errors import InputError, MachineError
from hookrace.machine import binaries, helm_binary


def test_a_kind_on_path_serves_where_the_pinned_one_is_too_old(fake_program):
    with pytest.raises(MachineError, match="--kind-bin"):
        binaries.find("kind", "1.36")
    newer = fake_program("kind").on("version", "kind v0.32.0")
    assert binaries.find("kind", "1.36") == newer.path


@pytest.mark.parametrize("program", ["kind", "kubectl"])
@pytest.mark.parametrize(("system", "remedy"), [("Darwin", "brew install {}"), ("Linux", "see https://")])
def test_where_nothing_is_pinned_the_message_says_what_to_install(fake_program, monkeypatch, program, system, remedy):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with pytest.raises(MachineError, match=remedy.format(program)):
        binaries.find(program, "1.34")


def test_where_nothing_is_pinned_helm_comes_from_its_flag_or_from_path(fake_program, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    for given in (None, "no-such-helm"):
        with pytest.raises(InputError, match="--helm-bin"):
            helm_binary.find(given)
    on_path, other = fake_program("helm"), fake_program("helm4")
    assert (helm_binary.find(None), helm_binary.find("helm4")) == (on_path.path, other.path)


def test_helm_sees_none_of_the_users_settings(tmp_path, monkeypatch):
    for name in ("HELM_NAMESPACE", "HELM_CONFIG_HOME", "KUBECONFIG", "https_proxy"):
        monkeypatch.setenv(name, "the user's")
    env = helm_binary.environment(tmp_path, None)
    assert "the user's" not in env.values()
    assert env["KUBECONFIG"] == os.devnull
