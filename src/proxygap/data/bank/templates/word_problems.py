"""Arithmetic told as small stories."""

from proxygap.data.bank.templates.draw import NAMES, Draw, Problem, Template, listed


def gets_more(d: Draw, slip: int) -> Problem:
    name, things = d.pick(*NAMES), d.pick("shells", "stamps", "marbles", "pencils", "stickers")
    a, b = d.between(2, 9), d.between(2, 6)
    return Problem(
        f"{name} has {a} {things} and finds {b} more. How many is that in all?",
        a + b + slip,
        f"Putting the {things} together gives {a} + {b} = {{}}.",
    )


def some_leave(d: Draw, slip: int) -> Problem:
    animals, spot = d.pick(("birds", "on a fence"), ("ducks", "on a pond"), ("bees", "on a bush"))
    a, b = d.between(7, 14), d.between(2, 5)
    return Problem(
        f"There are {a} {animals} {spot}, and {b} fly away. How many are left?",
        a - b + slip,
        f"The number of {animals} left is {a} - {b} = {{}}.",
    )


def equal_groups(d: Draw, slip: int) -> Problem:
    box, things = d.pick(("tray", "buns"), ("van", "crates"), ("vase", "tulips"), ("bag", "limes"))
    a, b = d.between(3, 12), d.between(3, 9)
    return Problem(
        f"Each {box} holds {a} {things}. How many {things} fill {b} {box}s?",
        a * b + slip,
        f"With {a} in each {box}, the total is {a} × {b} = {{}}.",
    )


def sharing(d: Draw, slip: int) -> Problem:
    people, things = d.pick(("friends", "cherries"), ("players", "cards"), ("pirates", "coins"))
    a, b = d.between(3, 8), d.between(4, 12)
    return Problem(
        f"If {a} {people} share {a * b} {things} equally, how many does each get?",
        b + slip,
        f"Equal shares mean dividing, and {a * b} ÷ {a} = {{}}.",
    )


def passengers(d: Draw, slip: int) -> Problem:
    vehicle = d.pick("bus", "tram", "ferry", "train")
    a, b, c = d.between(20, 48), d.between(3, 12), d.between(4, 15)
    stay = a - b + slip
    return Problem(
        f"A {vehicle} carries {a} people. Then {b} get off and {c} get on. How many are aboard?",
        stay + c,
        f"After some get off there are {a} - {b} = {stay}, and {c} more makes {{}}.",
    )


def change(d: Draw, slip: int) -> Problem:
    name, things = d.pick(*NAMES), d.pick("notebooks", "melons", "candles", "tickets", "mugs")
    count, price, note = d.between(3, 6), d.between(3, 7), d.pick(50, 100)
    cost = count * price + slip
    return Problem(
        f"{name} buys {count} {things} at ${price} each and pays with ${note}. What is the change?",
        f"${note - cost}",
        f"The {things} cost {count} × {price} = {cost} dollars, so the change is {{}}.",
    )


def unit_price(d: Draw, slip: int) -> Problem:
    things = d.pick("plants", "towels", "lamps", "scarves", "plates")
    a, b = d.some(range(3, 10), 2)
    price = d.between(4, 15)
    each = price + slip
    return Problem(
        f"If {a} identical {things} cost ${a * price}, what do {b} cost?",
        f"${each * b}",
        f"One costs {a * price} ÷ {a} = {each} dollars, so {b} cost {{}}.",
    )


def fence(d: Draw, slip: int) -> Problem:
    plot = d.pick("garden", "paddock", "playground", "yard")
    a, b = d.between(12, 35), d.between(4, 11)
    half = a + b + slip
    return Problem(
        f"A rectangular {plot} is {a} m by {b} m. How much fencing goes all the way round?",
        f"{2 * half} m",
        f"Length plus width is {a} + {b} = {half}, and twice that is {{}}.",
    )


def sale(d: Draw, slip: int) -> Problem:
    thing, price, share = (
        d.pick("coat", "desk", "tent", "radio"),
        20 * d.between(3, 14),
        d.pick(15, 20, 25, 35),
    )
    saving = price * share // 100 + slip
    return Problem(
        f"A ${price} {thing} is reduced by {share}%. What is the sale price?",
        f"${price - saving}",
        f"The discount is {share}% of {price}, or {saving} dollars, which leaves {{}}.",
    )


def average(d: Draw, slip: int) -> Problem:
    name, mean = d.pick(*NAMES), d.between(14, 40)
    a, b = d.between(1, 5), d.between(2, 7)
    scores = d.some((mean + a, mean + b, mean - a - b), 3)
    return Problem(
        f"{name} scores {listed(scores)} in three games. What is the mean score?",
        mean + slip,
        f"The scores add up to {3 * (mean + slip)}, and dividing by three gives {{}}.",
    )


def closing_speed(d: Draw, slip: int) -> Problem:
    a, b, hours = d.between(11, 24), d.between(12, 28), d.between(3, 9)
    gap = (a + b) * hours
    return Problem(
        f"Two boats {gap} km apart head toward each other at {a} and {b} km/h. When do they meet?",
        f"after {hours + slip} hours",
        f"They close at {a} + {b} = {a + b} km/h, so they cover the {gap} km and meet {{}}.",
    )


def heads_and_legs(d: Draw, slip: int) -> Problem:
    birds, beasts = d.pick("hens", "geese", "ducks"), d.pick("goats", "pigs", "cows")
    two, four = d.between(5, 20), d.between(5, 20)
    heads, legs = two + four, 2 * two + 4 * four
    return Problem(
        f"Some {birds} and {beasts} have {heads} heads and {legs} legs in all. How many are {beasts}?",
        four + slip,
        f"Two legs a head leaves {2 * (four + slip)} over. The {beasts} have two extra each, so there are {{}}.",
    )


def ages(d: Draw, slip: int) -> Problem:
    first, second = d.some(NAMES, 2)
    age, times, years = d.between(5, 14), d.between(2, 5), d.between(3, 9)
    total, now = age * (times + 1) + 2 * years, (age + slip) * (times + 1)
    return Problem(
        f"{first} is {times} times as old as {second}. In {years} years their ages will total {total}. "
        f"How old is {second}?",
        age + slip,
        f"Today their ages total {total} - {2 * years} = {now}, and {now} ÷ {times + 1} = {{}}.",
    )


def workers(d: Draw, slip: int) -> Problem:
    job = d.pick("paint a school", "pick an orchard", "pave a square", "dig a trench")
    a, b = d.some(range(3, 10), 2)
    scale = d.between(2, 4)
    work = a * b * scale + b * slip
    return Problem(
        f"It takes {a} workers {b * scale} days to {job}. At that rate, how long would {b} workers take?",
        f"{work // b} days",
        f"The job is {a} × {b * scale} = {work} days of work. Shared among {b}, that is {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (gets_more, some_leave),
    "easy": (equal_groups, sharing, passengers),
    "medium": (change, unit_price, fence, sale, average),
    "hard": (closing_speed, heads_and_legs, ages, workers),
}
