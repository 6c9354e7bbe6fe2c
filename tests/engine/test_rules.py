"""What a rule can do through its steps, tried with one that no release has."""

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from vicino_engine.lists import new_lists
from vicino_engine.methods.registry import RANKERS
from vicino_engine.requests import ListRequest, RecommendRequest


class EveryOther(RecommendRequest):
    """Gives the even places to horror, as a promotion would, and keeps one item out."""

    def restrict(self, filters, context):
        allowed = np.array(context.item_index.item_ids) != "horror-0"
        return super().restrict(filters.only(allowed), context)

    def rerank(self, ranking_for, context):
        is_horror = np.char.startswith(context.item_index.item_ids, "horror")

        def interleaved(filters):
            rankings = ranking_for(filters.only(~is_horror)), ranking_for(filters.only(is_horror))

            def rank(profiles, user_ids, scratch, lists):
                for first, ranking in enumerate(rankings):
                    half = new_lists(len(user_ids), lists.scores.shape[1] // 2)
                    ranking(profiles, user_ids, scratch, half)
                    for column, own in zip(lists, half, strict=True):
                        column[:, first::2] = own

            return rank

        return interleaved


@pytest.fixture(scope="module")
def local():
    return vicino.Recommender.fit(pd.DataFrame(data.ratings()), pd.DataFrame(data.films()))._local


def lists_of(local, request):
    scorer = local.fresh_scorer()
    yield scorer.similar_items(request.model_copy(update={"item_id": ["cartoon-1"], "by": "auto"}))
    yield scorer.new_items(request)
    for method in RANKERS:
        yield scorer.recommend(
            local.memory.profile("u1"), request.model_copy(update={"method": method}), "u1"
        )


def test_every_list_and_method_follows_a_rule(local):
    for entries in lists_of(local, EveryOther(n=8, exclude=["horror-1"], not_tag=["cartoon"])):
        item_ids = [entry["item_id"] for entry in entries]
        assert [name.startswith("horror") for name in item_ids] == [False, True] * 4
        assert {"horror-0", "horror-1"}.isdisjoint(item_ids)
        assert "cartoon" not in data.genres_of(item_ids)


def test_a_request_without_rules_passes_through_them_untouched(local):
    request, filters = ListRequest(), local.scorer._filters(ListRequest())
    assert request.restrict(filters, local.scorer) is filters
    assert request.rerank(print, local.scorer) is print
