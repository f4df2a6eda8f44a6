"""Writes orders.csv and products.csv for a simulated grocer, with half a year of orders up to yesterday.

python examples/simulate_orders.py
"""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

CUSTOMERS, DAYS = 400, 182
SHELVES = {
    "Coffee": ("Dark roast, Mild roast, Decaf, Organic", "coffee beans, ground coffee"),
    "Tea": ("Green, Black, Mint, Organic", "tea bags, loose tea"),
    "Pasta": ("Plain, Wholegrain, Spinach, Organic", "spaghetti, penne"),
    "Sauces": ("Tomato, Basil, Chili, Organic", "sauce, pesto"),
    "Bread": ("White, Rye, Wholegrain, Seeded", "loaf, rolls"),
    "Spreads": ("Strawberry, Apricot, Cherry, Organic", "jam, honey"),
    "Sweets": ("Dark, Milk, Hazelnut, Mint", "chocolate, chocolate biscuits"),
    "Cereal": ("Plain, Hazelnut, Berry, Organic", "muesli, granola"),
    "Dairy": ("Whole, Skimmed, Goat, Organic", "milk, yogurt"),
    "Cleaning": ("Lemon, Lavender, Unscented, Pine", "soap, spray"),
}
GOES_WITH = {"Pasta": "Sauces", "Bread": "Spreads", "Cereal": "Dairy", "Coffee": "Sweets"}

chance = random.Random(0)
names = [
    (shelf, f"{style} {thing}")
    for shelf, (styles, things) in SHELVES.items()
    for thing in things.split(", ")
    for style in styles.split(", ")
]
products = [
    {
        "sku": f"P{number}",
        "name": name,
        "category": shelf,
        "price": chance.randrange(150, 900, 10) / 100,
        "margin": chance.randrange(10, 70, 5) / 100,
        "stock": 0 if number % 16 == 0 else chance.randrange(5, 200),
    }
    for number, (shelf, name) in enumerate(names, 101)
]
on = {shelf: [product for product in products if product["category"] == shelf] for shelf in SHELVES}


def basket(shelves, staples):
    """Some staples, something from a favorite shelf, and often what goes with that."""
    shelf, place = chance.choice(shelves), chance.randrange(8)
    chosen = [staple for staple in staples if chance.random() < 0.6] + [on[shelf][place]]
    if shelf in GOES_WITH and chance.random() < 0.7:
        chosen.append(on[GOES_WITH[shelf]][place])
    return {product["sku"]: chance.choice([1, 1, 1, 2, 3]) for product in chosen}


today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
orders = []
for customer in range(1001, 1001 + CUSTOMERS):
    shelves = chance.sample(list(SHELVES), 3)
    staples = [chance.choice(on[shelf]) for shelf in shelves[:2]]
    day, gap = chance.randrange(DAYS // 2), chance.randrange(7, 40)
    while day < DAYS:
        time = today - timedelta(days=DAYS - day, minutes=-chance.randrange(8 * 60, 22 * 60))
        # As in a real export, some orders are a guest's, and some are cancelled.
        who = "" if chance.random() < 0.04 else customer
        orders.append(
            (time, who, "cancelled" if chance.random() < 0.02 else "paid", basket(shelves, staples))
        )
        day += gap + chance.randrange(-3, 4)

lines = [
    {
        "order": number,
        "date": f"{time:%Y-%m-%d %H:%M}",
        "customer": who,
        "status": status,
        "sku": sku,
        "quantity": quantity,
    }
    for number, (time, who, status, bought) in enumerate(sorted(orders, key=lambda order: order[0]), 50001)
    for sku, quantity in bought.items()
]
for name, rows in ("orders.csv", lines), ("products.csv", products):
    with Path(name).open("x", newline="") as file:  # "x" never replaces a real export.
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
