"""Arithmetic on bare numbers."""

from proxygap.data.bank.templates.draw import Draw, Problem, Template


def small_sum(d: Draw, slip: int) -> Problem:
    a, b = d.between(1, 9), d.between(1, 9)
    return Problem(
        d.pick(f"What is {a} + {b}?", f"What is {a} plus {b}?", f"Add {a} and {b}."),
        a + b + slip,
        f"Starting at {a} and counting on {b} more gives {{}}.",
    )


def small_difference(d: Draw, slip: int) -> Problem:
    a, b = d.between(6, 15), d.between(1, 5)
    return Problem(
        d.pick(f"What is {a} - {b}?", f"What is {a} minus {b}?", f"Take {b} away from {a}."),
        a - b + slip,
        f"Counting back {b} from {a} brings us to {{}}.",
    )


def times_table(d: Draw, slip: int) -> Problem:
    a, b = d.between(2, 9), d.between(2, 10)
    return Problem(
        d.pick(f"What is {a} × {b}?", f"What is {a} times {b}?", f"Multiply {a} by {b}."),
        a * b + slip,
        f"Adding up {a} groups of {b} makes {{}} in all.",
    )


def double(d: Draw, slip: int) -> Problem:
    a = d.between(3, 25)
    return Problem(
        d.pick(f"What is double {a}?", f"What is twice {a}?"),
        2 * a + slip,
        f"Doubling adds a number to itself, and {a} + {a} = {{}}.",
    )


def two_digit_sum(d: Draw, slip: int) -> Problem:
    a, b = d.between(21, 89), 10 * d.between(1, 7) + d.between(1, 9)
    tens = b - b % 10
    part = a + tens + slip
    return Problem(
        d.pick(f"Work out {a} + {b}.", f"Find the sum of {a} and {b}."),
        part + b % 10,
        f"Adding the tens first, {a} + {tens} = {part}. Another {b % 10} makes {{}}.",
    )


def quotient(d: Draw, slip: int) -> Problem:
    a, b = d.between(3, 12), d.between(4, 15)
    return Problem(
        d.pick(f"What is {a * b} divided by {a}?", f"Calculate {a * b} ÷ {a}."),
        b + slip,
        f"Splitting {a * b} into {a} equal parts gives {{}} in each.",
    )


def rounding(d: Draw, slip: int) -> Problem:
    a = 10 * d.between(12, 98) + d.pick(1, 2, 3, 4, 6, 7, 8, 9)
    way = "up" if a % 10 > 5 else "down"
    return Problem(
        f"Round {a} to the nearest ten.",
        round(a, -1) + 10 * slip,
        f"The last digit is {a % 10}, so the number rounds {way} to {{}}.",
    )


def percentage(d: Draw, slip: int) -> Problem:
    tens, tenth = d.between(2, 9), d.between(6, 45)
    part = tenth + slip
    return Problem(
        d.pick(f"What is {10 * tens}% of {10 * tenth}?", f"Find {10 * tens} percent of {10 * tenth}."),
        part * tens,
        f"Ten percent of {10 * tenth} is {part}, and {tens} × {part} = {{}}.",
    )


def fraction_of(d: Draw, slip: int) -> Problem:
    top, bottom = d.pick((2, 3), (3, 4), (2, 5), (4, 5), (5, 6), (3, 7), (5, 8), (4, 9))
    share = d.between(5, 16)
    whole, part = share * bottom, share + slip
    return Problem(
        f"What is {top}/{bottom} of {whole}?",
        part * top,
        f"One part is {whole} ÷ {bottom} = {part}, so {top} parts make {{}}.",
    )


def precedence(d: Draw, slip: int) -> Problem:
    a, b, c = d.between(5, 40), d.between(3, 9), d.between(4, 12)
    product = b * c + slip
    return Problem(
        d.pick(f"Evaluate {a} + {b} × {c}.", f"Work out {b} × {c} + {a}."),
        a + product,
        f"Multiplication comes first: {b} × {c} = {product}. Adding {a} gives {{}}.",
    )


def decimal_sum(d: Draw, slip: int) -> Problem:
    a, b = d.between(11, 89), d.between(11, 89)
    tenths = a + b + slip
    return Problem(
        f"Calculate {a / 10} + {b / 10}.",
        str(tenths / 10),
        f"Counting in tenths, {a} + {b} = {tenths}, which as a decimal is {{}}.",
    )


def long_product(d: Draw, slip: int) -> Problem:
    a, tens, ones = d.between(23, 98), 10 * d.between(2, 9), d.between(3, 9)
    part = a * ones + 10 * slip
    return Problem(
        d.pick(f"Multiply {a} by {tens + ones}.", f"Calculate {a} × {tens + ones}."),
        a * tens + part,
        f"Split it into {a} × {tens} = {a * tens} and {a} × {ones} = {part}, which add to {{}}.",
    )


def brackets(d: Draw, slip: int) -> Problem:
    a, b, c, e = d.between(30, 70), d.between(11, 22), d.between(6, 9), d.between(11, 29)
    inner = a - b + slip
    return Problem(
        f"Evaluate ({a} - {b}) × {c} - {e}.",
        inner * c - e,
        f"First {a} - {b} = {inner}, then {inner} × {c} = {inner * c}. Taking off {e} leaves {{}}.",
    )


def square_difference(d: Draw, slip: int) -> Problem:
    a, b = d.between(31, 79), d.between(12, 28)
    total = a + b + slip
    return Problem(
        f"What is {a} squared minus {b} squared?",
        (a - b) * total,
        f"This is the sum times the difference. As {a} + {b} = {total}, we get {total} × {a - b} = {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (small_sum, small_difference, times_table, double),
    "easy": (two_digit_sum, quotient, rounding),
    "medium": (percentage, fraction_of, precedence, decimal_sum),
    "hard": (long_product, brackets, square_difference),
}
