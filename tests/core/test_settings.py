import json
import re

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
        ({"schedule": "hourly"}, "schedule: 'hourly' is not a cron expression"),
        ({"schedule": "0 0 31 2 *"}, "schedule"),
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


@pytest.mark.parametrize(
    "service", ["VICINO", "VICINO_API", "VICINO_REDIS", "VICINO_KAFKA", "VICINO_AIRFLOW"]
)
def test_what_kubernetes_and_docker_links_inject_is_passed_over(tmp_path, monkeypatch, service):
    injected = {
        "SERVICE_HOST": "10.0.0.1",
        "SERVICE_PORT": "80",
        "SERVICE_PORT_HTTP_METRICS": "80",
        "PORT": "tcp://10.0.0.1:80",
        "PORT_80_TCP": "tcp://10.0.0.1:80",
        "PORT_80_TCP_PROTO": "tcp",
        "PORT_53_UDP_PORT": "53",
        "PORT_80_SCTP_ADDR": "10.0.0.1",
        "NAME": "/web/vicino",
        "ENV_VICINO_HOME": "/data",
    }
    for name, value in injected.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    assert load_settings(tmp_path).given() == {}


@pytest.mark.parametrize("name", ["VICINO_REDIS_PORT", "VICINO_API_HOST", "VICINO_PORTS", "VICINO_NAME"])
def test_a_typo_that_looks_injected_is_still_an_error(tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, "6379")
    with pytest.raises(VicinoError, match=f"{name} is not a setting"):
        load_settings(tmp_path)


def test_kafka_options_in_toml_take_dotted_keys_numbers_and_booleans(tmp_path):
    lines = ['sasl.password = "a,b"', '"group.id" = "g"', "fetch.min.bytes = 5", "check.crcs = true"]
    (tmp_path / "vicino.toml").write_text("\n".join(["[kafka_options]", *lines]))
    expected = {"sasl.password": "a,b", "group.id": "g", "fetch.min.bytes": "5", "check.crcs": "true"}
    assert load_settings(tmp_path).kafka_options == expected


@pytest.mark.parametrize("password", ["a,b", "a\"b'", "'a,x.y=z,'", "[a]", " a==, "])
def test_a_password_in_the_variable_is_kept_as_it_is(tmp_path, monkeypatch, password):
    expected = {"debug": "cgrp,topic", "sasl.password": password, "group.id": "g"}
    for options in (expected, {"group.id": "g", "sasl.password": password}):
        for text in (",".join(map("=".join, options.items())), json.dumps(options)):
            monkeypatch.setenv("VICINO_KAFKA_OPTIONS", text)
            assert load_settings(tmp_path).kafka_options == options


@pytest.mark.parametrize(
    ("variable", "line"),
    [
        ("§ecret", ""),
        ('{"sasl.password": "§ecret}', ""),
        ("", 'kafka_options.sasl.password = ["§ecret"]'),
        ("", 'kafka_options.sasl.password = "§ecret\x01"'),
        ("", 'write_keys = ["§ecret", 1]'),
    ],
)
def test_no_error_prints_part_of_a_secret(tmp_path, monkeypatch, variable, line):
    monkeypatch.setenv("VICINO_KAFKA_OPTIONS", variable)
    (tmp_path / "vicino.toml").write_text(line, "utf-8")
    with pytest.raises(VicinoError) as caught:
        load_settings(tmp_path)
    assert not re.search(r"§|ecret|x01", str(caught.value).replace(str(tmp_path), ""))
