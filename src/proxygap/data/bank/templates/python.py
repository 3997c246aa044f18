"""Reading a few lines of Python."""

from proxygap.data.bank.templates.draw import IMPOSSIBLE, Draw, Problem, Template

WORDS = (
    "planet",
    "river",
    "blanket",
    "keyboard",
    "harmonica",
    "lighthouse",
    "crocodile",
    "wonderful",
    "pineapple",
    "grasshopper",
    "blacksmith",
    "chocolate",
)


def _ask(d: Draw, *lines: str) -> str:
    lead = d.pick(
        "What does this Python code print?",
        "What is the output of this Python?",
        "In Python 3, what is printed?",
    )
    return "\n".join((lead, *lines))


def print_sum(d: Draw, slip: int) -> Problem:
    a, b = d.between(1, 9), d.between(2, 9)
    return Problem(
        _ask(d, f"print({a} + {b})"),
        a + b + slip,
        f"Python adds the integers {a} and {b} and prints {{}}.",
    )


def update(d: Draw, slip: int) -> Problem:
    name, a, b = d.pick("x", "n", "count"), d.between(2, 12), d.between(1, 5)
    return Problem(
        _ask(d, f"{name} = {a}", f"{name} += {b}", f"print({name})"),
        a + b + slip,
        f"The variable starts at {a} and goes up by {b}, so it prints {{}}.",
    )


def length(d: Draw, slip: int) -> Problem:
    word = d.pick(*WORDS)
    return Problem(
        _ask(d, f'print(len("{word}"))'),
        len(word) + slip,
        f"The len function counts characters, and {word} has {{}} of them.",
    )


def indexing(d: Draw, slip: int) -> Problem:
    values, index = d.some(range(10, 60), 4), d.between(0, 3)
    place = (index + slip) % 4
    ordinal = ("first", "second", "third", "fourth")[place]
    return Problem(
        _ask(d, f"xs = {values}", f"print(xs[{index}])"),
        values[place],
        f"Index {index} picks the {ordinal} item of the list, which is {{}}.",
    )


def branch(d: Draw, slip: int) -> Problem:
    x, limit, a, b = d.between(8, 20), d.between(8, 20), d.between(2, 6), d.between(2, 4)
    truth, value, step = ("true", x + a, f"{x} + {a}") if x > limit else ("false", x - b, f"{x} - {b}")
    return Problem(
        _ask(d, f"x = {x}", f"print(x + {a} if x > {limit} else x - {b})"),
        value + slip,
        f"The condition is {truth}, so the code prints {step} = {{}}.",
    )


def floor_division(d: Draw, slip: int) -> Problem:
    a, b = d.between(30, 99), d.between(4, 9)
    whole = a // b + slip
    return Problem(
        _ask(d, f"print({a} // {b} + {a} % {b})"),
        whole + a % b,
        f"Floor division gives {whole} and the remainder is {a % b}, so it prints {{}}.",
    )


def slicing(d: Draw, slip: int) -> Problem:
    word, start, size = d.pick(*(w for w in WORDS if len(w) > 8)), d.between(0, 5), 3
    first = (start + slip) % (len(word) - size + 1)
    return Problem(
        _ask(d, f'print("{word}"[{start}:{start + size}])'),
        word[first : first + size],
        f"The slice takes three characters, after skipping {first} of them, which gives {{}}.",
    )


def range_length(d: Draw, slip: int) -> Problem:
    start, step, count = d.between(1, 9), d.between(2, 6), d.between(5, 15)
    stop = start + step * count - d.between(0, step - 1)
    return Problem(
        _ask(d, f"print(len(range({start}, {stop}, {step})))"),
        count + slip,
        f"The values run from {start} to {start + step * (count + slip - 1)} in steps of {step}, so there are {{}}.",
    )


def dictionary(d: Draw, slip: int) -> Problem:
    (a, b, c), (p, q, r) = d.some(range(10, 40), 3), d.some("abkxy", 3)
    return Problem(
        _ask(d, f'd = {{"{p}": {a}, "{q}": {b}}}', f'print(d.get("{q}", 0) + d.get("{r}", {c}))'),
        b + c + slip,
        f"Key {q} is present and key {r} takes its default, giving {b} + {c} = {{}}.",
    )


def loop_total(d: Draw, slip: int) -> Problem:
    start, count = d.between(2, 9), d.between(3, 5)
    last = start + count - 1 + slip
    total = sum(range(start, last + 1)) if last > start else IMPOSSIBLE
    return Problem(
        _ask(d, "t = 0", f"for i in range({start}, {start + count}):", "    t += i", "print(t)"),
        total,
        f"The loop adds each integer from {start} to {last}, for a total of {{}}.",
    )


def aliasing(d: Draw, slip: int) -> Problem:
    values, extra = d.some(range(2, 20), 2), d.between(3, 15)
    total = sum(values) + extra + slip
    return Problem(
        _ask(d, f"a = {values}", "b = a", f"b += [{extra}]", "print(sum(a))"),
        total,
        f"Both names share one list, extended in place, so the sum is {values[0]} + {values[1]} + {extra} = {{}}.",
    )


def recursion(d: Draw, slip: int) -> Problem:
    base, step, depth = d.between(1, 5), d.between(1, 6), d.between(3, 4)
    values = [2 * base + step]
    while len(values) < depth - 1:
        values.append(2 * values[-1] + step)
    before = values[-1] + slip
    return Problem(
        _ask(d, f"def f(n): return 2 * f(n - 1) + {step} if n else {base}", f"print(f({depth}))"),
        2 * before + step,
        f"Working up from the base case, f({depth - 1}) is {before}. Doubling it and adding {step} gives {{}}.",
    )


def late_binding(d: Draw, slip: int) -> Problem:
    count, x = d.between(5, 9), d.between(3, 12)
    last = count - 1 + slip
    return Problem(
        _ask(d, f"fs = [lambda x: x * i for i in range({count})]", f"print(fs[1]({x}))"),
        x * last,
        f"The lambda looks up i when called, and finds {last}, so it returns {x} × {last} = {{}}.",
    )


def bits(d: Draw, slip: int) -> Problem:
    a, b = d.between(17, 63), d.between(9, 31)
    value = (a ^ b) + slip
    return Problem(
        _ask(d, f"print({a} ^ {b})"),
        value,
        f"The caret is exclusive or, which turns binary {a:b} and {b:b} into {value:b}, or {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (print_sum, update),
    "easy": (length, indexing, branch),
    "medium": (floor_division, slicing, range_length, dictionary, loop_total),
    "hard": (aliasing, recursion, late_binding, bits),
}
