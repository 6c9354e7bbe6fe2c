"""What should be there, given what was acknowledged. It shares no code with Vicino."""

from collections import defaultdict


class Ledger:
    def __init__(self):
        self._ratings = defaultdict(dict)  # user -> item -> (time, rating)
        self._deleted_at, self.erased_at = {}, {}
        self.hidden, self.prices = frozenset(), {}
        self.events = self.visitors = 0
        self._merged = defaultdict(list)  # user -> the ids of the accounts and sessions that are theirs

    def rate(self, event):
        user, item, time = event["user_id"], event["item_id"], event["timestamp"]
        self.events += 1
        if time > max(self._deleted_at.get((user, item), 0), self.erased_at.get(user, 0)):
            own = self._ratings[user]
            own[item] = max(own.get(item, (0, 0)), (time, event["rating"]))

    def merge(self, account, user, session):
        for item, (time, rating) in self._ratings.pop(account).items():
            self.rate({"user_id": user, "item_id": item, "timestamp": time, "rating": rating})
        self._merged[user] += account, session
        self.visitors += 1

    def erased_ids(self):
        return [name for user in self.erased_at for name in (user, *self._merged[user])]

    def delete(self, user, item, time):
        self._deleted_at[user, item] = time
        self._ratings[user].pop(item, None)

    def erase(self, user, time):
        # Replaced and not changed, since the reader looks at it from another thread.
        self.erased_at = self.erased_at | {user: time}
        self._ratings[user].clear()

    def forget(self, user):
        """For a user whom only an import had brought, when it is undone."""
        self._ratings[user].clear()

    def profiles(self):
        """Each user's ratings by item. A user with nothing left is there too."""
        return {user: {item: held[1] for item, held in own.items()} for user, own in self._ratings.items()}

    def rows(self):
        return [(user, *pair) for user, own in self.profiles().items() for pair in own.items()]
