import pytest

from vicino_core.errors import VicinoError
from vicino_core.settings import load_settings, make_settings


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path, monkeypatch):
    (tmp_path / "vicino.toml").write_text('port = 1\nworkers = 1\nmethod = "walk"\n[knn]\nk = 7\niuf = true')
    monkeypatch.setenv("VICINO_PORT", "2")
    monkeypatch.setenv("VICINO_WORKERS", "2")
    monkeypatch.setenv("VICINO_KNN_K", "8")
    settings = load_settings(tmp_path, {"port": "3"})
    assert (settings.port, settings.workers, settings.method) == (3, 2, "walk")
    assert (settings.knn.k, settings.knn.iuf) == (8, True)


def test_lists_and_mappings_come_as_text_too():
    settings = make_settings({"scale": "0.5, 5", "weights": "Share=0.9,view=0.1", "write_keys": "a,b"})
    assert settings.bounds == (0.5, 5)
    assert [settings.weights[name] for name in ("share", "view", "cart")] == [0.9, 0.1, 0.7]
    assert settings.write_keys == ("a", "b")
    assert "'a'" not in repr(settings)


def test_labels_count_from_one():
    settings = make_settings({"scale": ["Bad", "OK", "Good"], "liked": "ok"})
    assert [settings.rating_value(label) for label in ("bad", " GOOD", 2)] == [1, 3, 2]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"metod": "walk"}, "metod: unknown name"),
        ({"knn": {"similarity": "nope"}}, "knn.similarity"),
        ({"scale": [5, 1]}, "lowest rating comes first"),
        ({"scale": ["only"]}, "at least two"),
        ({"scale": [1, 5], "liked": 9}, "liked: 9 is outside"),
        ({"weights": {"$erase": 1}}, "weights"),
        ({"write_keys": [" "]}, "write_keys"),
    ],
)
def test_a_bad_setting_is_named(values, named):
    with pytest.raises(VicinoError, match=named):
        make_settings(values)


def test_an_unknown_variable_or_a_broken_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VICINO_WRITE_KEY", "x")
    with pytest.raises(VicinoError, match="VICINO_WRITE_KEY is not a setting"):
        load_settings(tmp_path)
    (tmp_path / "vicino.toml").write_text("port = ")
    with pytest.raises(VicinoError, match="not valid TOML"):
        load_settings(tmp_path)
