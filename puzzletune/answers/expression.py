"""Evaluates a closed form in ASCII, Unicode or LaTeX. It reads all of the text or none of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from puzzletune.answers.arithmetic import (
    CONSTANTS,
    FUNCTIONS,
    MOST_DIGITS,
    Arithmetic,
    TooLarge,
    Unreadable,
)
from puzzletune.answers.budget import spend_on

MOST_TOKENS = 1000
DEEPEST = 40

_BINOMIALS = {"binom", "binomial", "comb", "C"}
_NAMES = sorted({*CONSTANTS, *FUNCTIONS, *_BINOMIALS, "frac"}, key=len, reverse=True)
_TOKEN = re.compile(
    rf"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|\\?(?:{'|'.join(_NAMES)})|\*\*|!!|\S"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "⌊": "⌋", "⌈": "⌉"}
_GROUPED = re.compile(
    r"(?<![\d.,_'])(?:"
    r"[1-9]\d{0,2}(?P<mark>[,_' ])\d{3}(?:(?P=mark)\d{3})*+(?!\d)"
    r"|[1-9]\d?(?:,\d\d(?=,)){1,20},\d{3}(?!\d)"  # In lakhs and crores.
    r")"
)
_DOTTED = re.compile(r"-?[1-9]\d{0,2}(?:(?:\.\d{3}){2,}(?:,\d+)?|\.\d{3},\d+)|-?0,\d+|-?\d+,\d{4,}")
_SCALED = re.compile(
    r"[-+]?(?P<digits>(?:\d*+\.)?\d++)"
    r"(?:(?:[eE]| ?[*×] ?10 ?(?:\^|\*\*)[({]?)(?P<power>[-+]?\d+)[)}]?)?"
)


@dataclass(frozen=True)
class Evaluated:
    value: Fraction
    exact: bool = True
    """False if an irrational step rounded it."""
    last_place: Fraction | None = None
    """What its last digit is worth, if it was written out in digits."""


def evaluate(text: str, digits: int, variables: Mapping[str, int] | None = None) -> Evaluated:
    """The value of a closed form, good to `digits` digits. Raises Unreadable or TooLarge."""
    spend_on(text)
    text = _tidied(text)
    arithmetic = Arithmetic(digits)
    try:
        value = _Parser(text, arithmetic, variables or {}).whole()
    except ZeroDivisionError:
        raise Unreadable from None
    last_place = None
    if len(text) < 2000 and (written := _SCALED.fullmatch(text)):
        places = len(written["digits"].partition(".")[2])
        last_place = Fraction(10) ** (int(written["power"] or 0) - places)
    return Evaluated(value, arithmetic.exact, last_place)


def variables_in(text: str) -> list[str]:
    return sorted({token for token in _TOKEN.findall(text) if token.isalpha()} - set(_NAMES))


def _tidied(text: str) -> str:
    """The text without digit grouping, and with shorthands spelt out."""
    if _DOTTED.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    text = re.sub(r"\.\d{3,5}(?: \d{3,5})*+(?: \d\d?)?$", lambda m: m[0].replace(" ", ""), text)
    text = re.sub(r"\\frac ?(\d) ?(\d|(?=\{))", r"\\frac{\1}\2", text)
    text = re.sub(r"(\\frac\{\w+\})(\d)", r"\1{\2}", text)
    text = re.sub(r"Sqrt\[([^\[\]]*)\]", r"sqrt(\1)", text)
    text = re.sub(r"\b(?:Pi|PI|Sqrt|Log|Exp)\b", lambda name: name[0].lower(), text)
    text = re.sub(r"\b(?:math|np|sympy)\.", "", text)
    text = re.sub(r"\b(?:Fraction|Rational)\((-?\d+), ?(\d+)\)", r"(\1/\2)", text)
    text = re.sub(r"(?<=\d) ?[xX] ?(?=10\^)|(?<=\d) x (?=\d)", "*", text)
    text = re.sub(r"^(\d+) (?:over|in|out of) (\d+)$", r"\1/\2", text)
    if recurring := re.fullmatch(r"(-?)(\d*\.(\d*))\\(?:overline|bar)\{(\d+)\}", text):
        sign, start, places, period = recurring.groups()
        return f"{sign}({start}0+{period}/{'9' * len(period)}/10^{len(places)})"
    mixed = r"(-?)(\d{1,9})(?:(?: and)? (\d{1,9})/(\d{1,9})| ?\\frac\{(\d{1,9})\}\{(\d{1,9})\})"
    if match := re.fullmatch(mixed, text):
        top, bottom = match[3] or match[5], match[4] or match[6]
        if int(top) < int(bottom):
            return f"{match[1]}({match[2]}+{top}/{bottom})"
    return _GROUPED.sub(lambda match: re.sub(r"\D", "", match[0]), text)


def _is_number(token: str) -> bool:
    return token[-1:].isdecimal() and not token[0].isalpha()


class _Parser:
    def __init__(self, text: str, arithmetic: Arithmetic, variables: Mapping[str, int]) -> None:
        tokens = [token.removeprefix("\\") or token for token in _TOKEN.findall(text)]
        self._ahead = tokens[::-1]
        self._count = len(tokens)
        self._arithmetic, self._variables = arithmetic, variables
        self._depth = 0

    def whole(self) -> Fraction:
        value = self._sum()
        if self._ahead:
            raise Unreadable
        return value

    def _peek(self) -> str:
        return self._ahead[-1] if self._ahead else ""

    def _take(self, *wanted: str) -> str:
        return self._ahead.pop() if self._peek() in wanted else ""

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise Unreadable

    def _sum(self) -> Fraction:
        value = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            value = self._arithmetic.charged(value + term if sign == "+" else value - term)
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while True:
            if self._take("/"):
                value /= self._signed()
                if self._factor_follows():  # People mean 1/2π both ways.
                    raise Unreadable
            elif self._take("*", "×"):
                value *= self._signed()
            elif self._factor_follows():
                value *= self._power()
            else:
                return value
            self._arithmetic.charged(value)

    def _factor_follows(self) -> bool:
        token = self._peek()
        return token in _CLOSERS or token in _NAMES or token in self._variables

    def _signed(self) -> Fraction:
        return -self._power() if self._take("+", "-") == "-" else self._power()

    def _power(self) -> Fraction:
        self._descend()
        value = self._atom()
        if self._take("!"):
            value = self._arithmetic.call("factorial", value)
        if self._take("^", "**"):
            value = self._arithmetic.power(value, self._signed())
        self._depth -= 1
        return value

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST or self._count - len(self._ahead) > MOST_TOKENS:
            raise TooLarge

    def _atom(self) -> Fraction:
        self._descend()
        value = self._begun_by(self._ahead.pop() if self._ahead else "")
        self._depth -= 1
        return value

    def _begun_by(self, token: str) -> Fraction:
        if _is_number(token):
            if len(token) > MOST_DIGITS:
                raise TooLarge
            mantissa, _, exponent = token.lower().partition("e")
            scale = self._arithmetic.power(Fraction(10), Fraction(Decimal(exponent or 0)))
            # Decimal is used because int refuses more than 4,300 digits.
            return self._arithmetic.charged(Fraction(Decimal(mantissa)) * scale)
        if token in _CLOSERS:
            value = self._sum()
            self._expect(_CLOSERS[token])
            rounding = {"⌊": "floor", "⌈": "ceil"}.get(token)
            return self._arithmetic.call(rounding, value) if rounding else value
        if token in self._variables:
            return Fraction(self._variables[token])
        if token in CONSTANTS:
            return self._arithmetic.real(CONSTANTS[token])
        if token == "frac":
            return self._atom() / self._atom()
        if token in _BINOMIALS:
            return self._binomial()
        if token in FUNCTIONS:
            return self._function(token)
        raise Unreadable

    def _binomial(self) -> Fraction:
        if not self._take("("):
            return self._arithmetic.binomial(self._atom(), self._atom())
        total = self._sum()
        self._expect(",")
        chosen = self._sum()
        self._expect(")")
        return self._arithmetic.binomial(total, chosen)

    def _function(self, name: str) -> Fraction:
        if name == "sqrt" and self._peek() == "[":
            degree = self._atom()
            return self._arithmetic.power(self._atom(), 1 / degree)
        if name == "log" and self._take("_"):
            base = self._atom()
            return self._arithmetic.real("log", self._atom(), base)
        exponent = self._atom() if self._take("^") else Fraction(1)
        if exponent == -1 and f"arc{name}" in FUNCTIONS:
            name, exponent = f"arc{name}", Fraction(1)
        argument = self._atom() if self._peek() in _CLOSERS else self._argument(name)
        return self._arithmetic.power(self._arithmetic.call(name, argument), exponent)

    def _argument(self, name: str) -> Fraction:
        """Reads an argument with no brackets: `sin 2x` is sin(2x), but `√2x` is x times √2."""
        value = self._power()
        while name not in ("sqrt", "√") and self._peek() in (*self._variables, "π"):
            value = self._arithmetic.charged(value * self._power())
        return value
