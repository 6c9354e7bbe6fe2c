"""Writes products.csv and orders.csv, a small made-up shop, for the shop guide."""

import csv
import random
from datetime import UTC, datetime, timedelta

CATEGORIES = {
    "Coffee": ["Beans", "Grinder", "Filter Papers", "Espresso Cups", "Milk Jug"],
    "Tea": ["Green Tea", "Teapot", "Strainer", "Black Tea", "Caddy"],
    "Baking": ["Flour", "Loaf Tin", "Whisk", "Rolling Pin", "Yeast"],
    "Garden": ["Seeds", "Trowel", "Gloves", "Watering Can", "Twine"],
    "Bags": ["Tote", "Backpack", "Pouch", "Satchel", "Holdall"],
    "Paper": ["Notebook", "Pencils", "Diary", "Envelopes", "Ink"],
}
BRANDS = ["Alder", "Birch", "Cedar", "Elm"]


def write(name: str, rows: list[dict]) -> None:
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    luck, now, products, orders = random.Random(0), datetime.now(UTC), [], []
    for category, things in CATEGORIES.items():
        for number, (thing, brand) in enumerate((thing, brand) for thing in things for brand in BRANDS):
            sku = f"{category.lower()}-{number}"
            products.append(
                {
                    "sku": sku,
                    "title": f"{brand} {thing}",
                    "category": category,
                    "brand": brand,
                    "price": luck.randint(3, 60) - 0.05,
                    "margin": luck.randint(10, 60) / 100,
                    "countries": luck.choice(["FR|DE", "FR|DE|IT", "FR", "DE"]),
                    "url": f"/products/{sku}",
                    "published_at": (now - timedelta(days=3 if number == 19 else 400)).date(),
                }
            )
    for order in range(1_500):
        customer, moment = order % 300, now - timedelta(hours=2 * (1_500 - order))
        category = random.Random(2 * customer + luck.randrange(2)).choice(list(CATEGORIES)).lower()
        for number in sorted({int(19 * luck.random() ** 2) for _ in range(3)}):
            line = {"order_id": f"o-{order}", "customer_id": f"c-{customer}", "sku": f"{category}-{number}"}
            orders.append(line | {"quantity": 1, "date": moment.isoformat(timespec="seconds")})
    write("products.csv", products)
    write("orders.csv", orders)


if __name__ == "__main__":
    main()
