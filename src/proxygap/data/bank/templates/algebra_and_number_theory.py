"""Equations, sequences, divisors and counting."""

from math import comb, gcd, lcm

from proxygap.data.bank.templates.draw import IMPOSSIBLE, Draw, Problem, Template, listed


def counting_on(d: Draw, slip: int) -> Problem:
    start, step = d.between(1, 12), d.pick(1, 2, 5, 10)
    return Problem(
        f"What comes next: {start * step}, {(start + 1) * step}, {(start + 2) * step}?",
        (start + 3) * step + slip,
        f"The numbers go up by {step} each time, so the next is {{}}.",
    )


def one_step(d: Draw, slip: int) -> Problem:
    letter, x, a = d.pick(*"xyn"), d.between(4, 20), d.between(2, 12)
    return Problem(
        f"Solve {letter} + {a} = {x + a}.",
        x + slip,
        f"Subtracting {a} from both sides leaves {letter} equal to {{}}.",
    )


def substitute(d: Draw, slip: int) -> Problem:
    x, a, b = d.between(2, 9), d.between(2, 9), d.between(1, 15)
    product = a * x + slip
    return Problem(
        f"If x = {x}, what is {a}x + {b}?",
        product + b,
        f"Substituting gives {a} × {x} = {product}, and adding {b} makes {{}}.",
    )


def square_root(d: Draw, slip: int) -> Problem:
    root = d.between(5, 25)
    return Problem(
        f"What is the positive square root of {root * root}?",
        root + slip,
        f"The number that gives {root * root} when multiplied by itself is {{}}.",
    )


def two_steps(d: Draw, slip: int) -> Problem:
    letter, x, a, b = d.pick(*"xyn"), d.between(4, 18), d.between(3, 9), d.between(2, 11)
    rest = a * (x + slip)
    return Problem(
        f"Solve {a}{letter} - {b} = {a * x - b}.",
        x + slip,
        f"Adding {b} to both sides gives {a}{letter} = {rest}, so {letter} is {{}}.",
    )


def remainder(d: Draw, slip: int) -> Problem:
    divisor, times = d.between(7, 19), d.between(6, 20)
    left = d.between(1, divisor - 1)
    total = divisor * times + left
    near = divisor * times - slip
    return Problem(
        f"What is the remainder when {total} is divided by {divisor}?",
        left + slip if left + slip < divisor else IMPOSSIBLE,
        f"Since {divisor} × {times} = {near}, the amount left over from {total} is {{}}.",
    )


def common_divisor(d: Draw, slip: int) -> Problem:
    factor = d.between(4, 18)
    a, b = (factor * k for k in d.some((2, 3, 5, 7), 2))
    return Problem(
        f"What is the greatest common divisor of {a} and {b}?",
        gcd(a, b) + slip,
        f"Comparing the factors of {a} and {b}, the largest they share is {{}}.",
    )


def common_multiple(d: Draw, slip: int) -> Problem:
    a, b = sorted(d.some(range(6, 22), 2))
    times = lcm(a, b) // b + slip
    return Problem(
        f"What is the least common multiple of {a} and {b}?",
        times * b,
        f"Going up in steps of {b}, the first multiple of {a} is {times} × {b} = {{}}.",
    )


def nth_prime(d: Draw, slip: int) -> Problem:
    primes = [n for n in range(2, 200) if all(n % k for k in range(2, n))]
    index = d.between(7, 24)
    return Problem(
        f"With 2 as the first, which prime comes in position {index + 1}?",
        primes[index + slip],
        f"Counting along the primes, position {index} holds {primes[index + slip - 1]}, so the next is {{}}.",
    )


def nth_term(d: Draw, slip: int) -> Problem:
    first, step, place = d.between(2, 15), d.between(3, 9), 10 * d.between(2, 6) + d.between(4, 9)
    steps = place - 1 + slip
    return Problem(
        f"An arithmetic sequence begins {listed([first + k * step for k in range(3)])}. What is term number {place}?",
        first + steps * step,
        f"That term is {steps} steps of {step} past the first, and {first} + {steps * step} = {{}}.",
    )


def sum_and_difference(d: Draw, slip: int) -> Problem:
    small, gap = d.between(8, 40), d.between(5, 25)
    total, large = 2 * small + gap, small + gap + slip
    return Problem(
        f"Two numbers add up to {total} and differ by {gap}. What is the larger?",
        large,
        f"Twice the larger number is {total} + {gap} = {2 * large}, so it is {{}}.",
    )


def quadratic(d: Draw, slip: int) -> Problem:
    low, high = d.between(2, 6), d.between(8, 19)
    return Problem(
        f"What is the larger root of x² - {low + high}x + {low * high} = 0?",
        high + slip,
        f"The left side factors as (x - {low})(x - {high + slip}), so the larger root is {{}}.",
    )


def divisor_count(d: Draw, slip: int) -> Problem:
    (p, q), a, b = sorted(d.some((2, 3, 5), 2)), d.between(2, 5), d.between(1, 3)
    power = a + slip
    return Problem(
        f"How many positive divisors does {p**a * q**b} have?",
        (power + 1) * (b + 1) if power > 0 else IMPOSSIBLE,
        f"It factors as {p}^{power} times {q}^{b}, so the count is {power + 1} × {b + 1} = {{}}.",
    )


def choosing(d: Draw, slip: int) -> Problem:
    n, things = d.between(6, 14), d.pick("books", "songs", "toppings", "volunteers")
    ordered = 6 * (comb(n, 3) + 4 * slip)
    return Problem(
        f"In how many ways can three of {n} different {things} be chosen, ignoring order?",
        ordered // 6,
        f"There are {n} × {n - 1} × {n - 2} = {ordered} ordered picks, and {ordered} ÷ 6 = {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (counting_on,),
    "easy": (one_step, substitute, square_root),
    "medium": (two_steps, remainder, common_divisor, common_multiple, nth_prime),
    "hard": (nth_term, sum_and_difference, quadratic, divisor_count, choosing),
}
