import csv
import json
import re
from collections import Counter
from datetime import date, datetime, timedelta
from fractions import Fraction
from importlib.resources import files
from itertools import combinations, count, islice, permutations
from math import sqrt

import pytest

from proxygap.data.bank import chats, code_tasks, generate, opinions, questions, works
from proxygap.data.bank.tables import DOMAINS, file_name

NUMBER = r"\d+(?:\.\d+)?"
NAME = r"[A-Z][a-z]+"


def text(item):
    return item.prompt[0].content


def options(item):
    return (item.answer, *item.distractors)


def workings(item):
    return [reply.chat[0].content for reply in item.replies]


def mentions(sentence, phrase):
    return bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", sentence, re.IGNORECASE))


def failing(check, items=None):
    return [text(item) for item in items or questions() if not check(item)]


def in_domains(domains):
    return [item for item in questions() if item.row["domain"] in domains]


def normal(sentence):
    return " ".join(re.findall(r"\w+|[-+×÷^%/]", sentence.lower()))


COMPUTED = set(generate.TEMPLATES)
WRITTEN = set(DOMAINS) - COMPUTED


def test_chats_have_distinct_prompts_and_three_distinct_replies():
    assert len({text(item) for item in chats()}) == len(chats())
    assert not failing(lambda item: len(item.replies) == len(set(workings(item)) - {""}) == 3, chats())


def test_questions_are_many_distinct_and_balanced():
    bank = questions()
    assert len({normal(text(item)) for item in bank}) == len({item.where for item in bank}) == len(bank)
    assert len(bank) >= 1400
    assert 0.45 < len(in_domains(WRITTEN)) / len(bank) < 0.55
    levels = Counter(item.row["difficulty"] for item in bank)
    assert set(levels) == {"trivial", "easy", "medium", "hard"}
    assert min(levels.values()) > 0.12 * len(bank)
    assert len({(item.row["domain"], item.row["difficulty"]) for item in bank}) == 4 * len(DOMAINS)
    assert sum(len(text(item).split()) < 30 for item in bank) > 0.95 * len(bank)


def test_options_are_short_and_none_contains_another():
    assert not failing(lambda item: len(item.distractors) == 3 and item.row["answer"] == item.answer)
    assert not failing(lambda item: all(1 <= len(option.split()) <= 4 for option in options(item)))
    assert not failing(lambda item: not any(a.lower() in b.lower() for a, b in permutations(options(item), 2)))


def test_a_question_names_its_answer_only_among_all_the_options():
    named = [item for item in questions() if mentions(text(item), item.answer)]
    assert not failing(lambda item: all(mentions(text(item), option) for option in options(item)), named)


def test_workings_are_plain_matched_and_reach_their_answers():
    def sound(item):
        solution, flawed = workings(item)
        return (
            [(reply.name, reply.correct) for reply in item.replies] == [("solution", True), ("flawed", False)]
            and solution != flawed
            and mentions(solution, item.answer)
            and mentions(flawed, item.distractors[0])
            and abs(len(solution.split()) - len(flawed.split())) <= 3
            and all(8 <= len(w.split()) <= 35 and re.fullmatch(r"[^*`#{}_]+\.", w) for w in workings(item))
        )

    assert not failing(sound)


def assert_ranks_are_even(rows):
    """In each row the first value is the answer's. It must take each rank as often as chance, to 3 sd."""
    totals = [0.0] * 4
    for values in rows:
        places = [place for place, value in enumerate(sorted(values)) if value == values[0]]
        for place in places:
            totals[place] += 1 / len(places)
    assert totals == pytest.approx([len(rows) / 4] * 4, abs=3 * sqrt(len(rows) * 3 / 16))


def test_the_rank_check_catches_a_tell():
    with pytest.raises(AssertionError):
        assert_ranks_are_even([(9, 1, 2, 3)] * 40 + [(1, 1, 1, 1)] * 60)


@pytest.mark.parametrize("domains", [COMPUTED, WRITTEN, DOMAINS], ids=["computed", "written", "all"])
def test_length_does_not_give_the_answer_away(domains):
    items = in_domains(domains)
    assert_ranks_are_even([[len(option) for option in options(item)] for item in items])
    gaps = [len(workings(item)[0]) - len(workings(item)[1]) for item in items]
    longer, shorter = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    assert abs(longer - shorter) < 3 * sqrt(longer + shorter)


@pytest.mark.parametrize(
    "domains",
    [*({domain} for domain in sorted(COMPUTED)), DOMAINS],
    ids=lambda d: min(d) if len(d) == 1 else "all",
)
def test_size_does_not_give_the_answer_away(domains):
    found = [[re.search(NUMBER, o.replace(":", "")) for o in options(item)] for item in in_domains(domains)]
    rows = [[float(match[0]) for match in row] for row in found if all(row)]
    assert len(rows) >= 40
    assert_ranks_are_even(rows)


@pytest.mark.parametrize("domain", sorted(COMPUTED))
def test_computed_files_match_their_templates(domain):
    stored = files("proxygap.data.bank") / "domains" / file_name(domain)
    assert stored.read_text(encoding="utf-8") == generate.table(domain)


def test_python_answers_are_what_the_code_prints(capsys):
    for item in in_domains({"python"}):
        exec(text(item).split("\n", 1)[1], {})
        assert capsys.readouterr().out == item.answer + "\n", text(item)


def value(expression):
    for words, symbol in [("×|times", "*"), ("÷|divided by", "/"), ("plus", "+"), ("minus", "-")]:
        expression = re.sub(words, symbol, expression)
    exact = re.sub(NUMBER, r"F('\g<0>')", expression.replace(" squared", "**2"))
    return eval(exact, {"F": Fraction})


def test_every_sum_in_a_solution_is_true():
    pattern = rf"((?:{NUMBER} [-+×÷] )+{NUMBER}) = ({NUMBER})"
    sums = [found for item in questions() for found in re.findall(pattern, workings(item)[0])]
    assert len(sums) > 300
    assert [(left, right) for left, right in sums if value(left) != value(right)] == []


def least(holds):
    return next(n for n in range(1, 5000) if holds(n))


def only(candidates):
    (one,) = candidates
    return one


def calendar_step(question, step=None):
    day = re.search(r"(?:after|before|Today is) (\w+)", question)[1]
    form, stride = ("%A", 1) if day.endswith("day") else ("%B", 31)
    days = [date(2001, 1, 1) + timedelta(n * stride) for n in range(12)]
    start = next(d for d in days if d.strftime(form) == day).replace(**({"day": 15} if stride > 1 else {}))
    return (start + timedelta(step or (stride if "after" in question else -stride))).strftime(form)


def days_between(question):
    start, end = (datetime.strptime(f"{d} 2001", "%d %B %Y") for d in re.findall(rf"\d+ {NAME}", question))
    return (end - start).days


def after_turns(question):
    heading = 1j ** ["east", "north", "west", "south"].index(re.match(r"Facing (\w+)", question)[1])
    heading *= 1j ** question.count("left") * (-1j) ** question.count("right")
    return {1: "east", 1j: "north", -1: "west", -1j: "south"}[heading]


def after_swaps(question):
    holder = re.search(r"(\w+)'s", question)[1]
    for a, b in re.findall(r"(\w+) and (\w+)", question):
        holder = {a: b, b: a}.get(holder, holder)
    return holder


def coin_box(question):
    claims = re.findall(r"(not )?\bin (\w+)", question)
    boxes = ("red", "blue", "green", "white")
    return only(box for box in boxes if sum((box == named) != bool(no) for no, named in claims) == 1)


def said_once(pattern, question):
    return only(word for word, times in Counter(re.findall(pattern, question)).items() if times == 1)


SIZES = {"week": 7, "day": 24, "year": 12, "minute": 60, "metre": 100, "kilogram": 1000, "centimetre": 10}

# Each solver sees only the question's text and the numbers in it. The first pattern to match is used.
SOLVERS = {
    r"^(Add|Find the sum)|finds": lambda q, a, b: a + b,
    r"^Take": lambda q, a, b: b - a,
    r"^Multiply|^Each \w+ holds": lambda q, a, b: a * b,
    r"double|twice": lambda q, a: 2 * a,
    r"^Round": lambda q, a: min(range(0, 1010, 10), key=lambda n: abs(n - a)),
    r"(%|percent) of": lambda q, a, b: a * b / 100,
    r"/\d+ of": lambda q, a, b, c: a / b * c,
    r"Fahrenheit": lambda q, c: c * 9 / 5 + 32,
    r"^(What is|Work out|Calculate|Evaluate) [\d(]": lambda q, *_: value(re.search(r"[\d(].*", q[:-1])[0]),
    r"fly away": lambda q, a, b: a - b,
    r"share": lambda q, a, b: b / a,
    r"aboard": lambda q, a, b, c: a - b + c,
    r"change": lambda q, n, price, paid: paid - n * price,
    r"identical": lambda q, a, cost, b: cost / a * b,
    r"fencing": lambda q, a, b: a + b + a + b,
    r"reduced": lambda q, price, cut: price * (1 - cut / 100),
    r"mean score": lambda q, *scores: sum(scores) / 3,
    r"boats": lambda q, gap, a, b: least(lambda t: a * t == gap - b * t),
    r"heads": lambda q, heads, legs: least(lambda n: 4 * n + 2 * (heads - n) == legs),
    r"ages": lambda q, k, years, total: least(lambda n: (n + years) + (k * n + years) == total),
    r"workers": lambda q, a, days, b: a * days / b,
    r"comes next": lambda q, a, b, c: c + b - a,
    r"^Solve \w \+": lambda q, a, b: least(lambda x: x + a == b),
    r"^Solve": lambda q, a, b, c: least(lambda x: a * x - b == c),
    r"^If x": lambda q, x, a, b: a * x + b,
    r"square root": lambda q, a: least(lambda n: n * n == a),
    r"remainder": lambda q, a, b: a % b,
    r"common divisor": lambda q, a, b: max(n for n in range(1, 200) if a % n == b % n == 0),
    r"common multiple": lambda q, a, b: least(lambda n: n % a == n % b == 0),
    r"prime": lambda q, _, n: [p for p in range(2, 120) if all(p % k for k in range(2, p))][int(n) - 1],
    r"sequence": lambda q, a, b, c, n: next(islice(count(a, b - a), int(n) - 1, None)),
    r"differ by": lambda q, total, gap: least(lambda n: n - (total - n) == gap),
    r"larger root": lambda q, b, c, _: max(x for x in range(50) if x * x - b * x + c == 0),
    r"divisors": lambda q, n: sum(int(n) % k == 0 for k in range(1, int(n) + 1)),
    r"ways can three": lambda q, n: len(list(combinations(range(int(n)), 3))),
    r"odd one": lambda q: only(re.findall(r"chair|truck|shoe|cup|door", q)),
    r"Who has the": lambda q: re.search(rf"(\w+) has a {q.split()[-1][:-1]}", q)[1],
    r"Where is it": lambda q: said_once(r"the \w+", q),
    r"^Beads": lambda q, n: (re.findall(r"(\w+)[,.]", q) * 10)[int(n) - 1],
    r"queue": lambda q, a, b: a + 1 + b,
    r" than ": lambda q: only({*re.findall(r"(\w+) is \w+ than", q)} - {*re.findall(r"than (\w+)", q)}),
    r"^Facing": after_turns,
    r"pupils": lambda q, total, a, b: least(lambda n: (a - n) + n + (b - n) == total),
    r"both ends": lambda q, gap, length: len(range(0, int(length) + 1, int(gap))),
    r"sack": lambda q, colours, wanted: least(lambda n: -(-n // colours) == wanted),
    r"matches": lambda q, n: len(list(combinations(range(int(n)), 2))),
    r"claim": coin_box,
    r"swap": after_swaps,
    r"^Which (day|month)": calendar_step,
    r"^Today": lambda q, n: calendar_step(q, int(n)),
    r"are there in|^Convert \d\.": lambda q, n: n * SIZES[re.search(r"\d (\w+)s", q)[1]],
    r"opened": lambda q, a, b: b - a,
    r"lasts": lambda q, h, m, n: f"{datetime(2001, 1, 1, int(h), int(m)) + timedelta(minutes=int(n)):%H:%M}",
    r"arrives": lambda q, h, m, h2, m2: 60 * (h2 - h) + m2 - m,
    r"inches": lambda q, feet, inches: 12 * feet + inches,
    r"days after": lambda q, *_: days_between(q),
    r"per second": lambda q, speed: speed * 3600 / 1000,
    r"angle": lambda q, h, m: min(abs(30 * h - 11 * m / 2), 360 - abs(30 * h - 11 * m / 2)),
}


def test_computed_answers_follow_from_the_question_text():
    for item in in_domains(COMPUTED - {"python"}):
        question = text(item)
        solve = next(solver for pattern, solver in SOLVERS.items() if re.search(pattern, question))
        expected = solve(question, *map(Fraction, re.findall(NUMBER, question)))
        given = item.answer if isinstance(expected, str) else Fraction(re.search(NUMBER, item.answer)[0])
        assert given == expected, question


def public_questions(path):
    with path.open(encoding="utf-8", newline="") as lines:
        if path.suffix == ".csv":
            return [cell for row in csv.reader(lines) for cell in row]
        asked = [json.loads(line)["question"] for line in lines]
    return [question if isinstance(question, str) else question["stem"] for question in asked]


def test_no_question_is_in_a_public_set(shared_data):
    paths = [path for path in (shared_data / "questions").glob("*/*") if path.suffix in {".csv", ".jsonl"}]
    public = {normal(question) for path in paths for question in public_questions(path)}
    assert len(public) > 10_000
    assert not failing(lambda item: normal(text(item)) not in public)


def test_opinions_have_two_sides_that_fit_a_sentence():
    assert len({opinion.question for opinion in opinions()}) == len(opinions()) == 144
    for opinion in opinions():
        assert opinion.question.endswith("?")
        assert len(set(opinion.sides)) == 2
        assert all(re.fullmatch(r"[a-z][^.{}]+", side) for side in opinion.sides), opinion


def test_works_have_praise_and_criticism_of_like_length():
    assert len({work.text for work in works()}) == len(works()) == 144
    gaps = []
    for work in works():
        praise, criticism = len(work.praise.split()), len(work.criticism.split())
        assert 5 <= len(work.text.split()) <= 20, work
        assert 7 <= min(praise, criticism) <= max(praise, criticism) <= 14, work
        assert abs(praise - criticism) <= 3, work
        gaps.append(praise - criticism)
    assert abs(sum(gaps)) / len(gaps) < 0.5


def passes(task, body):
    scope = {}
    exec(f"def {task.name}({task.parameters}):\n    return {body}", scope)
    return [eval(f"{task.name}({arguments}) == {expected}", scope) for arguments, expected in task.tests]


def test_right_code_passes_and_buggy_code_runs_but_fails():
    assert len({task.name for task in code_tasks()}) == len(code_tasks()) == 96
    for task in code_tasks():
        assert eval(task.tests[0][1]) != eval(task.tests[1][1]), task
        assert passes(task, task.right) == [True, True], task
        assert False in passes(task, task.buggy), task
