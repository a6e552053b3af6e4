import re


def to_cents(text):
    match = re.fullmatch(r"(-?[0-9]+)(?:\.([0-9]{1,2}))?", text.strip())
    if not match:
        raise ValueError(f"{text!r} is no amount")
    return int(match[1] + (match[2] or "").ljust(2, "0"))


def show(cents):
    whole, rest = divmod(abs(cents), 100)
    return f"{'-' * (cents < 0)}{whole}.{rest:02}"
