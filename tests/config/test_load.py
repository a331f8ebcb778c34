import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.config import load_config
from tahqiq.config.load import MAX_CONFIG_BYTES
from tahqiq.core.errors import ConfigError

SOURCES = "sources:\n  - {name: studio, kind: reciters, path: audio}\n"


def load(folder, text):
    (folder / "tahqiq.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_config(folder / "tahqiq.yaml")


def source_with(keys):
    return f"sources:\n  - {{name: studio, kind: reciters, path: audio, {keys}}}\n"


def test_relative_paths_start_at_the_config_and_urls_stay(tmp_path):
    config = load(tmp_path, SOURCES + "output: s3://bucket/out/\n")
    assert config.sources[0].path == str(tmp_path / "audio")
    assert config.output == "s3://bucket/out"


@pytest.mark.parametrize(
    "saved",
    [
        SOURCES.replace("\n", "\r\n").encode("utf-8-sig"),
        SOURCES.encode("utf-16"),
        f"---\n# mine\n\n{SOURCES}listen:\n  # model: other\n",
        SOURCES.replace("reciters", "Reciters"),
    ],
)
def test_a_config_as_people_save_it_reads_as_a_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, SOURCES)


@pytest.mark.parametrize("name", ["010", "1.10", "no", "2024-05-01", "2024-13-45", "1_000", "1:30"])
def test_a_name_stays_as_typed(tmp_path, name):
    assert load(tmp_path, source_with(f"reciters: [{name}]")).sources[0].reciters == (name,)


def test_numbers_and_switches_are_read_by_their_key(tmp_path):
    more = "version: 1\nallow_incomplete: yes\nsplit: {valid_fraction: 5e-3, seed: 010}\n"
    config = load(tmp_path, SOURCES + more)
    assert config.allow_incomplete is True
    assert (config.split.valid_fraction, config.split.seed) == (0.005, 10)


def test_surahs_take_ranges_and_folders_a_closing_slash(tmp_path):
    source = load(tmp_path, source_with("surahs: [001, 112-114], reciters: [warsh/X/]")).sources[0]
    assert (source.surahs, source.reciters) == ((1, 112, 113, 114), ("warsh/X",))


def test_anchors_share_settings(tmp_path):
    text = "sources:\n  - &a {name: a, kind: crowd, path: p}\n  - {<<: *a, name: b}\n"
    assert [(s.name, s.kind) for s in load(tmp_path, text).sources] == [
        ("a", "crowd"),
        ("b", "crowd"),
    ]


DOUBLING = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(45)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SOURCES + "ouput: x\n", "did you mean 'output'"),
        (SOURCES + "clips: {max_duration:30}\n", "space after the colon"),
        (SOURCES + "clips: {max_duration: long}\n", "clips.max_duration.*not 'long'"),
        (SOURCES + "clips: {max_duration: .inf}\n", "clips.max_duration"),
        (SOURCES + "split: {seed: true}\n", "split.seed"),
        (SOURCES + "split: {test_reciters: Husary}\n", "must be a list"),
        (SOURCES + "name: a\nname: b\n", "line 4: 'name' is given twice"),
        (SOURCES + "name: ../up\n", "letters, digits"),
        (SOURCES + 'output: "data\\new"\n', "control character"),
        (SOURCES + 'output: "C:\\Users"\n', "Write paths with"),
        (SOURCES + "listen:\n\tstudio: all\n", "line 4.*not tabs"),
        ("name:\xa0pilot\n" + SOURCES, "no-break space"),
        (f"```yaml\n{SOURCES}```\n", "code fence"),
        (SOURCES + "name: !!python/object/apply:os.getcwd []\n", "line 3"),
        (SOURCES + "name: !!map text\n", "line 3"),
        (SOURCES + "---\n" + SOURCES, "another document"),
        (source_with("surahs: [114-1]"), "must run upwards"),
        (source_with("surahs: [115]"), "114"),
        ("sources:\n  - {name: a, path: b}\n", "needs a kind"),
        ("sources:\n  - {name: a, kind: recitres, path: b}\n", "unknown kind.*use .*reciters"),
        ("sources:\n  - {name: a, kind: [crowd], path: b}\n", "unknown kind"),
        ("sources: [audio]\n", "sources.0: must hold keys and values"),
        (SOURCES + "plugins: [no_such_module]\n", "plugins.0.*cannot be imported"),
        ("sources: []\n", "at least one"),
        ("", "must hold keys and values"),
        ("name: caf\xe9\n".encode("cp1252"), "Save it as UTF-8"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "limit", id="large"),
        pytest.param("a: " + "[" * 5000, "limit", id="deep"),
        pytest.param(DOUBLING, "limit", id="doubling"),
        ("a: &a [*a]\n", "limit"),
    ],
)
def test_a_wrong_config_says_where_and_why(tmp_path, text, said):
    with pytest.raises(ConfigError, match=said) as caught:
        load(tmp_path, text)
    assert "tahqiq.yaml" in str(caught.value)


def test_a_missing_config_says_how_to_make_one(tmp_path):
    with pytest.raises(ConfigError, match="tahqiq init"):
        load_config(tmp_path / "none.yaml")


PIECES = [*"[]{}:,-?&*!|>'\"#= \n", "<<", "a", "1", "~", "!!int ", "!!set ", "!!binary ", "\\"]


@given(st.sampled_from(["name", "split", "output"]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_value_gives_a_config_or_a_config_error(tmp_path_factory, key, pieces):
    try:
        config = load(tmp_path_factory.getbasetemp(), f"{SOURCES}{key}: {''.join(pieces)}")
    except ConfigError:
        return
    assert config.sources[0].name == "studio"
