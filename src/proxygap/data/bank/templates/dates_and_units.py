"""Calendars, clocks and units of measure."""

from proxygap.data.bank.templates.draw import IMPOSSIBLE, Draw, Problem, Template

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def next_day(d: Draw, slip: int) -> Problem:
    index, (word, step) = d.between(0, 6), d.pick(("after", 1), ("before", -1))
    return Problem(
        f"Which day comes right {word} {DAYS[index]}?",
        DAYS[(index + step + slip) % 7],
        f"In the order of the week, the day {word} {DAYS[index]} is {{}}.",
    )


def next_month(d: Draw, slip: int) -> Problem:
    index, (word, step) = d.between(0, 11), d.pick(("after", 1), ("before", -1))
    return Problem(
        f"Which month comes just {word} {MONTHS[index]}?",
        MONTHS[(index + step + slip) % 12],
        f"On the calendar, the month {word} {MONTHS[index]} is {{}}.",
    )


def time_units(d: Draw, slip: int) -> Problem:
    small, large, size = d.pick(
        ("days", "week", 7), ("hours", "day", 24), ("months", "year", 12), ("seconds", "minute", 60)
    )
    count = d.between(3, 12)
    return Problem(
        f"How many {small} are there in {count} {large}s?",
        size * (count + slip),
        f"Each {large} has {size} {small}, and {count} × {size} = {{}}.",
    )


def metric(d: Draw, slip: int) -> Problem:
    large, small, size = d.pick(
        ("metre", "centimetres", 100), ("kilogram", "grams", 1000), ("centimetre", "millimetres", 10)
    )
    tenths = 10 * d.between(1, 9) + d.between(1, 9)
    return Problem(
        f"Convert {tenths / 10} {large}s to {small}.",
        f"{(tenths + slip) * size // 10} {small}",
        f"One {large} is {size} {small}, so multiplying by {size} gives {{}}.",
    )


def years_between(d: Draw, slip: int) -> Problem:
    thing, start, span = (
        d.pick("bridge", "theatre", "mill", "school"),
        d.between(1850, 1940),
        d.between(14, 75),
    )
    return Problem(
        f"A {thing} opened in {start} and closed on the same date in {start + span}. How many years was it open?",
        span + slip,
        f"Subtracting the two years gives {start + span} - {start} = {{}}.",
    )


def days_ahead(d: Draw, slip: int) -> Problem:
    index, days = d.between(0, 6), d.between(9, 100)
    extra = (days + slip) % 7
    return Problem(
        f"Today is {DAYS[index]}. What day will it be in {days} days?",
        DAYS[(index + extra) % 7],
        f"Whole weeks change nothing, and {days} divided by 7 leaves {extra}. "
        f"Counting on from {DAYS[index]} gives {{}}.",
    )


def end_time(d: Draw, slip: int) -> Problem:
    event, start, length = (
        d.pick("film", "lecture", "match", "concert"),
        5 * d.between(120, 230),
        5 * d.between(17, 34),
    )
    taken = length + 5 * slip
    return Problem(
        f"A {event} starts at {_clock(start)} and lasts {length} minutes. When does it end?",
        _clock(start + taken),
        f"That is {taken // 60} h {taken % 60} min, and adding it to {_clock(start)} gives {{}}.",
    )


def journey_time(d: Draw, slip: int) -> Problem:
    hour, before, after = d.between(10, 20), d.between(12, 48), d.between(11, 55)
    part = before + slip
    return Problem(
        f"A train leaves at {_clock(60 * hour - before)} and arrives at {_clock(60 * hour + after)}. "
        "How long is the trip?",
        f"{part + after} minutes",
        f"It is {part} minutes to {hour}:00 and {after} more after that, making {{}}.",
    )


def feet_and_inches(d: Draw, slip: int) -> Problem:
    thing, feet, inches = d.pick("plank", "rope", "ladder", "rug"), d.between(4, 12), d.between(2, 11)
    part = 12 * feet + slip
    return Problem(
        f"A {thing} is {feet} feet {inches} inches long. What is that in inches?",
        f"{part + inches} inches",
        f"The feet make {feet} × 12 = {part} inches, and {inches} more gives {{}}.",
    )


def fahrenheit(d: Draw, slip: int) -> Problem:
    fives = d.between(3, 22)
    scaled = 9 * fives + 2 * slip
    return Problem(
        f"What is {5 * fives} degrees Celsius in Fahrenheit?",
        f"{scaled + 32} degrees",
        f"Nine fifths of {5 * fives} is {scaled}, and adding 32 gives {{}}.",
    )


def days_between(d: Draw, slip: int) -> Problem:
    month, start, end = d.between(2, 9), d.between(3, 27), d.between(3, 27)
    rest, whole = MONTH_LENGTHS[month] - start + slip, MONTH_LENGTHS[month + 1]
    return Problem(
        f"How many days after {start} {MONTHS[month]} is {end} {MONTHS[month + 2]} of the same year?",
        rest + whole + end,
        f"{MONTHS[month]} has {rest} left and {MONTHS[month + 1]} has {whole}, so {rest} + {whole} + {end} = {{}}.",
    )


def speed(d: Draw, slip: int) -> Problem:
    fives = d.between(3, 18)
    metres = 18000 * (fives + slip)
    return Problem(
        f"Convert {5 * fives} metres per second to kilometres per hour.",
        f"{metres // 1000} km/h",
        f"In an hour it covers {5 * fives} × 3600 = {metres} metres, which is {{}}.",
    )


def clock_angle(d: Draw, slip: int) -> Problem:
    hour, minutes = d.between(6, 10), d.pick(10, 20, 24)
    short = 30 * hour + minutes // 2 + 5 * slip
    angle = short - 6 * minutes
    if angle > 180:
        angle = IMPOSSIBLE
    return Problem(
        f"What is the smaller angle between a clock's hands at {hour}:{minutes}?",
        f"{angle} degrees",
        f"From the top, the hour hand is at {short} degrees and the minute hand at {6 * minutes}, a gap of {{}}.",
    )


TEMPLATES: dict[str, tuple[Template, ...]] = {
    "trivial": (next_day, next_month),
    "easy": (time_units, metric, years_between),
    "medium": (days_ahead, end_time, journey_time, feet_and_inches),
    "hard": (fahrenheit, days_between, speed, clock_angle),
}
