"""What a team would build alone: FastAPI, `HGETALL`, and implicit's `recommend`.

It runs on Vicino's own server function, with the same garbage-collector settings.
Arguments: a saved implicit model, a Redis URL and a port.
"""

import gc
import sys

import numpy as np
import orjson
import redis.asyncio
from fastapi import FastAPI, Response
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from benchmarks.homes import title_of
from vicino_core.garbage_collection import collect_seldom
from vicino_serving.server import serve_app


def create_app() -> FastAPI:
    model, client, app = CosineRecommender.load(sys.argv[1]), redis.asyncio.from_url(sys.argv[2]), FastAPI()
    item_count = model.similarity.shape[0]
    titles = [title_of(item) for item in range(item_count)]

    @app.get("/v1/recommendations")
    async def recommend(user_id: str, n: int = 10) -> Response:
        profile = await client.hgetall(f"baseline:{user_id}")
        items = np.fromiter(map(int, profile), np.int32, len(profile))
        ratings = np.fromiter(map(float, profile.values()), np.float64, len(profile))
        row = sparse.csr_matrix((ratings, items, np.array([0, len(items)], np.int32)), (1, item_count))
        best, scores = model.recommend(0, row, N=n)
        entries = [
            {"item_id": str(item), "score": score, "title": titles[item]}
            for item, score in zip(best.tolist(), scores.tolist(), strict=True)
        ]
        return Response(orjson.dumps({"items": entries}), media_type="application/json")

    collect_seldom()
    gc.collect()
    gc.freeze()
    return app


if __name__ == "__main__":
    serve_app(create_app, "127.0.0.1", int(sys.argv[3]), workers=1)
