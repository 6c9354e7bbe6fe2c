"""The extra `embed`, with the real default model."""

import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import vicino
from tests.support import data
from tests.support.processes import run, run_json
from vicino_batch.embedding.text_model import DEFAULT_MODEL

TITLES = {"sofa": "Leather sofa", "couch": "Three-seat couch", "kettle": "Electric kettle", "pot": "Teapot"}


def test_the_command_relates_items_that_share_no_word(tmp_path):
    home = ["--home", tmp_path / "home"]
    items = data.write_csv(
        tmp_path / "items.csv", [{"id": key, "title": title} for key, title in TITLES.items()]
    )
    events = data.write_csv(tmp_path / "events.csv", [{"user": "u", "item": "kettle"}])
    run("import", events, "--items", items, *home)
    assert run_json("embed", *home)["items"] == len(TITLES)
    assert run_json("embed", *home) == {"items": 0, "import_id": None}
    run("build", *home)
    recommender = vicino.Recommender.load(tmp_path / "home")
    assert [recommender.similar_items(name)[0].item_id for name in ("sofa", "pot")] == ["couch", "kettle"]


def test_a_folder_gives_the_same_vectors_in_any_batch(tmp_path):
    (tmp_path / "onnx").mkdir()
    shutil.copy(hf_hub_download(DEFAULT_MODEL, "tokenizer.json"), tmp_path)
    with pytest.raises(vicino.VicinoError, match=r"lacks onnx/model\.onnx"):
        vicino.embed(["a"], tmp_path)
    shutil.copy(hf_hub_download(DEFAULT_MODEL, "onnx/model.onnx"), tmp_path / "onnx")
    _, together = vicino.embed(["word " * 5_000, "Teapot"], tmp_path)
    np.testing.assert_allclose(together, vicino.embed(["Teapot"])[0], atol=1e-5)
    assert np.linalg.norm(together) == pytest.approx(1)
