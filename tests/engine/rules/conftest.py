import pickle
import random

import pandas as pd
import pytest

import vicino
from tests.engine.rules import reference
from tests.support import data


@pytest.fixture(scope="session")
def catalogue():
    generator = random.Random(0)
    return {
        film["item_id"]: reference.random_item(generator, film["item_id"]) | {"title": film["title"]}
        for film in data.films()
    }


@pytest.fixture(scope="session")
def store(catalogue):
    """A hundred films with random fields. A test that changes it takes `own_store`."""
    recommender = vicino.Recommender.fit(pd.DataFrame(data.ratings()))
    recommender.put_items(list(catalogue.values()))
    return recommender


@pytest.fixture
def own_store(store):
    return pickle.loads(pickle.dumps(store))
