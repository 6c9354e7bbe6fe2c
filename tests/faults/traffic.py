"""A writer who sends each request until it is acknowledged, and a reader who judges every answer."""

import random
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress

import httpx

# So long that no request is given up while it could still take effect.
_PATIENCE_SECONDS = 300


def microseconds():
    return time.time_ns() // 1_000


class Traffic:
    def __init__(self, url, ledger, seed, users, items):
        self.ledger, self.violations, self.reads = ledger, [], 0
        self.wanted_events = 0  # the writer hurries until it has sent this many, and otherwise trickles
        self.users, self.items = [f"user-{n}." for n in range(users)], [f"item-{n}" for n in range(items)]
        self._url, self._random, self._sent = url, random.Random(seed), deque(maxlen=5_000)
        self._stop, self._writing, self._clock = threading.Event(), threading.RLock(), 0
        self._step, self._waiting = 3, []
        self._threads = [
            threading.Thread(target=self._keep, args=(turn,)) for turn in (self.write, self._read)
        ]
        self._http = httpx.Client(base_url=url, timeout=_PATIENCE_SECONDS, trust_env=False)
        self._asking = random.Random(seed + 1)

    def start(self):
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        self._http.close()

    @contextmanager
    def paused(self):
        """No write is under way inside this, so the ledger is exact."""
        with self._writing:
            yield

    def new_events(self, count, users):
        choice, events = self._random.choice, []
        first = max(microseconds() - count, self._clock + 1)
        for self._clock in range(first, first + count):
            rating = self._random.randint(1, 5)
            event = {"user_id": choice(users), "item_id": choice(self.items), "rating": rating}
            events.append(event | {"timestamp": self._clock})
        return events

    def write(self):
        with self._writing:
            count = 2_000 if self.ledger.events < self.wanted_events else 10
            events = self.new_events(count, self.users)
            # Some come again, late and out of order, and among them some that have been deleted.
            events += self._random.sample(self._sent, min(len(self._sent), 3))
            self._send("POST", "/v1/events", json=events)
            for event in events:
                self.ledger.rate(event)
            self._sent += events[:20]
            self._take_a_visitor_further()
            if self._random.random() < 0.3:
                self._change_something(self._random.choice(self._sent))

    def _take_a_visitor_further(self):
        """A guest browses, logs in to a new account, browses on, and has the account merged into a user's."""
        session, account = (f"{kind}-{self.ledger.visitors}." for kind in ("session", "account"))
        self._step = step = (self._step + 1) % 4
        if step == 3:
            user = self._random.choice(self.users)
            self._send("POST", "/v1/users/merge", json={"from_user_id": account, "into_user_id": user})
            self.ledger.merge(account, user, session)
            return
        events = self.new_events(3, [account])
        ids = {"session_id": session, "user_id": account if step == 1 else None}
        self._send("POST", "/v1/events", json=[event | ids for event in events])
        self._waiting += events
        while step and self._waiting:
            self.ledger.rate(self._waiting.pop())

    def finish_the_visit(self):
        """So that no guest is left, whose events the ledger does not have."""
        with self._writing:
            while self._step != 3:
                self._take_a_visitor_further()

    def erase_someone(self):
        with self._writing:
            user = self.users.pop(self._random.randrange(len(self.users)))
            self.users.append(f"user-after-{len(self.ledger.erased_at)}.")
            self.ledger.erase(user, self._bury("/v1/users", user_id=user))

    def _change_something(self, event):
        user, item, luck = event["user_id"], event["item_id"], self._random.random()
        if luck < 0.05:
            self.erase_someone()
        elif luck < 0.15 and len(self.ledger.hidden) < len(self.items) / 2:
            self._send("PATCH", "/v1/items", json={"item_id": item, "available": False})
            self.ledger.hidden |= {item}
        elif luck < 0.5:
            self._send("PATCH", "/v1/items", json={"item_id": item, "fields": {"price": self._clock}})
            self.ledger.prices[item] = self._clock
        elif user not in self.ledger.erased_at:  # or the tombstone would be a new trace of the user
            self.ledger.delete(user, item, self._bury("/v1/events", user_id=user, item_id=item))

    def _bury(self, route, **params):
        """The tombstone is dated after every event so far, and before every later one."""
        while microseconds() <= self._clock:
            time.sleep(0.001)
        self._send("DELETE", route, params=params)
        self._clock = microseconds()
        return self._clock

    def _send(self, method, route, **content):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and not self._stop.is_set():
            with suppress(httpx.TransportError):
                response = self._http.request(method, route, **content)
                if response.status_code == 202:
                    return
                assert response.status_code == 503, response.text
            time.sleep(0.05)
        raise TimeoutError(f"{method} {route} was never acknowledged")

    def _read(self):
        user, item = f"user-{self._asking.randrange(len(self.users))}.", self._asking.choice(self.items)
        route = self._asking.choice(
            [
                f"recommendations?user_id={user}&n=100",
                f"similar-items?item_id={item}&n=100",
                f"similar-users?user_id={user}&n=100",
                f"predictions?user_id={user}&item_id={item}",
                f"events?user_id={user}",
                "trending?n=100",
                "items?q=item&n=100",
            ]
        )
        hidden, erased = self.ledger.hidden, self.ledger.erased_at
        with suppress(httpx.TransportError):
            response = self._http.get(f"/v1/{route}")
            self.reads += 1
            assert response.status_code == 200, f"{route}: {response.status_code} {response.text}"
            answer = response.json()
            if "degraded" not in answer:
                assert not hidden & {row["item_id"] for row in answer.get("items", ())}, f"hidden in {route}"
                assert not erased.keys() & {row["user_id"] for row in answer.get("users", ())}, (
                    f"erased: {route}"
                )

    def _keep(self, turn):
        while not self._stop.wait(0.03):
            try:
                turn()
            except (AssertionError, TimeoutError) as error:
                self.violations.append(repr(error)[:500])
