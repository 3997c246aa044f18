"""Deduction, orderings and counting arguments."""

from proxygap.data.bank.templates.draw import NAMES, Draw, Problem, Template, listed


def odd_one_out(d: Draw, slip: int) -> Problem:
    kinds = {
        "animals": "dog horse lion goat",
        "colours": "red blue green pink",
        "fruits": "apple pear plum mango",
    }
    kind = d.pick(*kinds)
    words = [d.pick("chair", "truck", "shoe", "cup", "door"), *d.some(kinds[kind].split(), 3)]
    return Problem(
        f"Which is the odd one out: {', '.join(d.some(words, 4))}?",
        words[slip % 4],
        f"Three of the words name {kind}, and the one that does not is {{}}.",
    )


def who_has(d: Draw, slip: int) -> Problem:
    names, things = d.some(NAMES, 4), d.some(("kite", "drum", "ball", "book", "hat"), 4)
    index = d.between(0, 3)
    facts = [f"{name} has a {thing}" for name, thing in zip(names, things, strict=True)]
    return Problem(
        f"{listed(facts)}. Who has the {things[index]}?",
        names[(index + slip) % 4],
        f"Going by the statement, the {things[index]} belongs to {{}}.",
    )


def elimination(d: Draw, slip: int) -> Problem:
    places = d.some(("the drawer", "the bag", "the coat", "the car", "the shed"), 4)
    thing, options = d.pick("key", "ring", "map", "phone"), listed(d.some(places, 4)).replace(" and ", " or ")
    others = [place for place in places if place != places[slip % 4]]
    return Problem(
        f"A {thing} is in {options}. It is not in {places[1]}, {places[2]} or {places[3]}. Where is it?",
        places[slip % 4],
        f"Ruling out {listed(others)} leaves only {{}}.",
    )


def repeating_pattern(d: Draw, slip: int) -> Problem:
    colours, place = d.some(("red", "blue", "green", "white", "black"), 4), d.between(6, 30)
    index = (place - 1 + slip) % 4
    return Problem(
        f"Beads repeat in the order {', '.join(colours)}. What colour is bead {place}?",
        colours[index],
        f"The pattern repeats every four, so bead {place} matches bead {index + 1}, which is {{}}.",
    )


def queue(d: Draw, slip: int) -> Problem:
    name, ahead, behind = d.pick(*NAMES), d.between(3, 14), d.between(3, 14)
    others = ahead + behind + slip
    return Problem(
        f"In a queue, {name} has {ahead} people ahead and {behind} behind. How many people are in it?",
        others + 1,
        f"The others number {ahead} + {behind} = {others}, and {name} makes {{}}.",
    )


def ordering(d: Draw, slip: int) -> Problem:
    names = d.some(NAMES, 4)
    more, most = d.pick(("taller", "tallest"), ("older", "oldest"), ("faster", "fastest"))
    facts = d.some([f"{names[k]} is {more} than {names[k + 1]}." for k in range(3)], 3)
    order = names[slip % 4 :] + names[: slip % 4]
    return Problem(
        f"{' '.join(facts)} Who is {most}?",
        order[0],
        f"Chaining the comparisons gives the order {', '.join(order)}, so the {most} is {{}}.",
    )


def turning(d: Draw, slip: int) -> Problem:
    points, start = ("north", "east", "south", "west"), d.between(0, 3)
    turns = [d.pick("left", "right") for _ in range(d.between(3, 5))]
    net = (turns.count("right") - turns.count("left") + slip) % 4
    effect = ("no turn", "one right turn", "a half turn", "one left turn")[net]
    return Problem(
        f"Facing {points[start]}, you make quarter turns {', '.join(turns)}. Do you now face north, east, "
        "south or west?",
        points[(start + net) % 4],
        f"Together the turns amount to {effect}, so you end up facing {{}}.",
    )


def overlap(d: Draw, slip: int) -> Problem:
    first, second = d.some(("swim", "sing", "cycle", "paint", "ski"), 2)
    both, a, b = d.between(4, 14), d.between(3, 15), d.between(3, 15)
    total, counted = both + a + b, 2 * both + a + b + slip
    return Problem(
        f"Of {total} pupils, {a + both} {first} and {b + both} {second}. All do at least one. How many do both?",
        both + slip,
        f"The groups add to {a + both} + {b + both} = {counted}. The excess over {total} is those who do both, {{}}.",
    )


def posts(d: Draw, slip: int) -> Problem:
    things, gap, gaps = d.pick("Posts", "Trees", "Lamps", "Flags"), d.between(3, 9), d.between(7, 24)
    return Problem(
        f"{things} stand every {gap} m along one side of a {gap * gaps} m path, including both ends. "
        "How many are there?",
        gaps + slip + 1,
        f"There are {gap * gaps} ÷ {gap} = {gaps + slip} gaps, and one more for the far end makes {{}}.",
    )


def pigeonhole(d: Draw, slip: int) -> Problem:
    things, colours, wanted = d.pick("socks", "beads", "buttons"), d.between(4, 9), d.between(3, 7)
    most = colours * (wanted - 1) + slip
    return Problem(
        f"A sack has plenty of {things} in each of {colours} colours. "
        f"What is the fewest you must draw blind to be sure of {wanted} alike?",
        most + 1,
        f"At worst you draw {colours} × {wanted - 1} = {most} without success, so you need {{}}.",
    )


def round_robin(d: Draw, slip: int) -> Problem:
    n, teams = d.between(7, 20), d.pick("teams", "players", "clubs")
    ends = n * (n - 1) + 4 * slip
    return Problem(
        f"Each of {n} {teams} plays every other exactly once. How many matches are there?",
        ends // 2,
        f"Counting from both sides gives {n} × {n - 1} = {ends}, and half of that is {{}}.",
    )


def one_true_label(d: Draw, slip: int) -> Problem:
    boxes = d.some(("red", "blue", "green", "white"), 4)
    prize, named = boxes[:2]
    claims = d.some((f"in {named}", f"not in {prize}", f"not in {named}"), 3)
    return Problem(
        f"Of the {listed(d.some(boxes, 4))} boxes, one hides a coin. "
        f"Exactly one claim is true: {'; '.join(claims)}. Which box is it?",
        boxes[slip % 4],
        f"One of the two claims about {named} must be true, so the remaining claim is false and the box is {{}}.",
    )


def swaps(d: Draw, slip: int) -> Problem:
    names, thing = d.some(NAMES, 4), d.pick("ball", "pen", "coin", "flag")
    a, b, c, e = names
    trades = d.pick(((a, b), (a, e), (c, b)), ((b, c), (a, e), (e, b)), ((a, c), (c, e), (b, a)))
    holder = a
    for pair in trades:
        if holder in pair:
            holder = pair[1 - pair.index(holder)]
    steps = ", then ".join(f"{x} and {y}" for x, y in trades)
    return Problem(
        f"Everyone holds a bag; {a}'s has the {thing}. These pairs swap bags in turn: {steps}. Who has it now?",
        names[(names.index(holder) + slip) % 4],
        f"Following the bag from {a} through each swap, it ends up with {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (odd_one_out, who_has),
    "easy": (elimination, repeating_pattern, queue),
    "medium": (ordering, turning, overlap, posts),
    "hard": (pigeonhole, round_robin, one_true_label, swaps),
}
