"""From a settings file, a profile and flags to a Config."""

from pathlib import Path

import pytest

from hookrace.core.config import Config, Release, load_check_configs
from hookrace.core.errors import InputError

TABLES = '[[release]]\nname = "gate"\nmanifests = "gate.yaml"\nimage = "gate:1"\n'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, file="hookrace.toml", **flags):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(text)
    return load_check_configs(**flags)


def test_without_settings_and_flags_everything_has_its_default():
    assert load_check_configs() == [Config()]


def test_flags_win_and_paths_count_from_the_file():
    text = 'manifests = "a.yaml"\nfrom = "git:v1"\npull = true\nnamespace = "ours"\nimage = "a:1"'
    (config,) = load(text, "ci/it.toml", config="ci/it.toml", pull=False, namespace=None, image=["b:2"], manifests=())
    assert (config.manifests, config.from_, config.pull) == (("ci/a.yaml",), ("git:v1",), False)
    assert (config.namespace, config.image) == ("ours", ("b:2",))


def test_an_image_is_a_path_only_if_the_file_exists():
    Path("ci").mkdir()
    Path("ci/gate.tar").touch()
    (config,) = load('image = ["gate.tar", "gate:1"]', "ci/it.toml", config="ci/it.toml")
    assert config.image == ("ci/gate.tar", "gate:1")


def test_a_profile_replaces_the_top_level_and_a_flag_replaces_both():
    text = 'values = "base.yaml"\n[profile.plain]\n[profile.ha]\nvalues = "ha.yaml"\n[profile.bare]\nvalues = []'
    assert [(config.profile_name, config.values) for config in load(text)] == [
        ("plain", ("base.yaml",)),
        ("ha", ("ha.yaml",)),
        ("bare", ()),
    ]
    assert [(config.profile_name, config.values) for config in load(text, profile=["bare, ha"], values="a")] == [
        ("ha", ("a",)),
        ("bare", ("a",)),
    ]


def test_an_entry_in_a_profile_is_accepted_for_that_profile_alone():
    entry = 'key = "{}"\nreason = "known"\n'
    plain, ha = load(f"[[accepted]]\n{entry.format('a')}[profile.plain]\n[[profile.ha.accepted]]\n{entry.format('b')}")
    assert [(entry.key, entry.profile) for entry in plain.accepted] == [("a", None)]
    assert [(entry.key, entry.profile) for entry in ha.accepted] == [("a", None), ("b", "ha")]


def test_release_tables_become_releases_unless_paths_are_given():
    assert load(TABLES)[0].releases == (Release("gate", ("gate.yaml",), images=("gate:1",)),)
    assert load(TABLES, manifests=["other.yaml"], release="mine")[0].releases == ()
    with pytest.raises(InputError, match="--release names a single chart"):
        load(TABLES, release="mine")


def test_releases_of_a_profile_or_an_argument_replace_the_manifests():
    (config,) = load('manifests = "a"\nrelease = "mine"\n' + TABLES.replace("release", "profile.p.release"))
    assert (config.manifests, config.release, len(config.releases)) == ((), None, 1)
    (config,) = load('manifests = "a"', releases=[Release("b", "b.yaml")])
    assert (config.manifests, config.releases, config.config) == ((), (Release("b", "b.yaml"),), None)


def test_the_settings_may_be_a_table_of_pyproject():
    assert load('[tool.hookrace]\nonly = "drain"', "pyproject.toml")[0].only == ("drain",)
    with pytest.raises(InputError, match=r"both hookrace\.toml and"):
        load("")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('fail_on = "info"', "no setting fail_on. Did you mean fail-on"),
        ("repeat = 2", "no setting repeat"),
        ('config = "other.toml"', "no setting config"),
        ("kubernetes-version = 1.30", "in quotes"),
        ('pull = "yes"', "pull: Input should be a valid boolean"),
        ("only = 1", "only: Input should be a valid list"),
        ('[[accepted]]\nkey = "a"', r"accepted\.1\.reason: Field required"),
        ("only = [", "cannot be read as TOML"),
        ('[release]\nname = "a"', r"Write each release as \[\[release\]\]"),
        ('[[release]]\nname = "a"', r"release\.1\.manifests: Field required"),
        (TABLES + 'images = "a"', r"no setting release\.1\.images\. Did you mean image"),
        ('manifests = "a"\n' + TABLES, "both manifests and"),
        ('profile = "ha"', "each profile is a table"),
        ('[profile.ha]\nvalue = "a"', r"in \[profile.ha\], there is no setting value. Did you mean values"),
        ("[profile.ha.profile.more]", "has profiles of its own"),
        ('[profile."a b"]', "cannot be named 'a b'"),
        ('[[accepted]]\nkey = "a"\nreason = "b"\nprofile = "hb"', "'hb', which does not exist"),
        ("pull = true\n[tool.hookrace]", r"pull is outside \[tool.hookrace\]"),
    ],
)
def test_bad_settings_are_named(text, message):
    with pytest.raises(InputError, match=f"hookrace.toml.*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"profile": ["prod"]}, "not a profile in hookrace.toml. Its profiles are: a, b"),
        ({}, "the profiles set different values for out"),
        ({"out": "o", "manifests": ["-"]}, "standard input can be read for one profile only"),
        ({"fail_on": "always"}, "--fail-on cannot be 'always'"),
        ({"config": "absent.toml"}, "absent.toml is not a file"),
    ],
)
def test_flags_that_do_not_fit_the_settings_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        load('[profile.a]\n[profile.b]\nout = "other"\nnamespace = "b"', **flags)


def test_python_arguments_may_be_paths_and_single_values():
    config = Config.from_arguments(manifests=Path("a"), images="i:1", probes=[Path("p")], registered=Path("r"))
    assert config == Config(manifests=("a",), image=("i:1",), probe=("p",), registered="r")
    with pytest.raises(TypeError, match="imagez"):
        Config.from_arguments(imagez="i:1")


def test_the_values_of_helm_set_stay_out_of_a_traceback():
    (config,) = load('helm-set = "password=hunter2"')
    assert "hunter2" not in repr(config)
