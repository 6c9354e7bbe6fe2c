"""What the words in other programs' exports mean. All are without case, spaces and punctuation."""

import re
import unicodedata

from vicino_batch.importing.cells import number_of


def _meaning[T](meaning: T, words: str) -> dict[str, T]:
    return dict.fromkeys(words.split(), meaning)


TRUTH = _meaning(True, "true t yes y 1") | _meaning(False, "false f no n 0 -1")

# A type that the `weights` setting names stays itself.
EVENT_TYPES = (
    _meaning("view", "view viewed pv pageview productview productviewed viewitem viewproduct viewcontent")
    | _meaning("view", "itemview detail detailview detailpageview")
    | _meaning("click", "click clicked clicks productclick productclicked selectitem itemclick")
    | _meaning("cart", "cart carts addtocart addedtocart addcart cartadd addtobasket addtobag productadded")
    | _meaning("purchase", "purchase purchased purchasecomplete buy bought transaction order ordered orders")
    | _meaning("purchase", "ordercompleted orderedproduct placedorder")
    | _meaning("like", "like liked thumbsup thumbup upvote fav favorite favourite favorited favourited")
    | _meaning("dislike", "dislike disliked thumbsdown thumbdown downvote notinterested")
    | _meaning("like", "love loved positive")
    | _meaning("dislike", "hate hated negative")
    | _meaning("rating", "rating rate rated")
    | _meaning("impression", "impression impressions")
)

# These show that a column holds types, but their weight is the user's to choose.
OTHER_TYPES = _meaning(
    None, "wishlist addtowishlist removefromcart checkout return share play skip listen download"
)

ORDER_STATES = _meaning(
    None, "paid complete completed shipped delivered fulfilled processing pending confirmed"
)
# The states of an order that did not become a purchase. A returned book or a failed course did happen.
_ANYWHERE = _meaning(True, "cancelled canceled refunded voided void")
_OF_ORDERS = _meaning(False, "failed declined returned trash checkoutdraft")
# Per state, whether it means that outside order lines too.
CANCELLED = {
    prefix + word: always for word, always in (_ANYWHERE | _OF_ORDERS).items() for prefix in ("", "wc")
}

STOCK = (
    _meaning(
        True,
        "instock available preorder presale backorder onbackorder limitedavailability lowstock buildtoorder",
    )
    | _meaning(True, "availablefororder")
    | _meaning(False, "outofstock soldout unavailable notavailable discontinued")
)

# The states of a product's page.
LISTING = (
    _meaning(True, "active publish published enabled visible live")
    | _meaning(
        False, "inactive draft unpublished private pending disabled hidden archived unlisted deleted trash"
    )
    | _meaning(False, "notvisibleindividually retired")
)


def plain_word(cell: str) -> str:
    """A cell as these tables have it: `Out of stock` gives `outofstock`, and `1.0` gives `1`."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    # Accountants write −1 as (1) or 1-.
    number = number_of(re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", cell), {})
    if number is not None and abs(number) < 1e12:
        return f"{number:.12g}"
    return re.sub(r"^https?://schema\.org/|(?<!\d)[\W_]|[\W_](?!\d)", "", cell).casefold()
