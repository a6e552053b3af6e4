"""Turns Markdown, LaTeX and Unicode into plain text, keeping marks on what was set off."""

import re
import unicodedata

from puzzletune.answers.budget import spend_on

BOLD, BOX, END = "\x01", "\x02", "\x03"
"""Emphasised and boxed text stands between its mark and END."""

_SIGNS = str.maketrans(
    dict.fromkeys("\ufeff\u200b\u2060\ufe0f✅✓✔🎉∎\x01\x02\x03", "")
    | dict.fromkeys("−–‐‑", "-")
    | dict.fromkeys("’‘′", "'")
    | dict.fromkeys("“”«»", '"')
    | dict.fromkeys("·⋅∙∗", "*")
    | dict.fromkeys("÷⁄∕", "/")
    | dict.fromkeys("≃≅", "≈")
    | {"º": "°", "⟨": "(", "⟩": ")"}
)
_COMMANDS = {
    **dict.fromkeys(["left", "right", "big", "Big", "bigl", "bigr", "Bigl", "Bigr", "!"], ""),
    **dict.fromkeys(["displaystyle", "textstyle", "bigg", "Bigg", "(", ")", "limits"], ""),
    **dict.fromkeys([",", ";", ":", ">", " ", "quad", "qquad", "thinspace", "\\", "[", "]"], " "),
    **dict.fromkeys(["le", "leq", "leqslant"], "≤"),
    **dict.fromkeys(["ge", "geq", "geqslant"], "≥"),
    **dict.fromkeys(["ne", "neq"], "≠"),
    **dict.fromkeys(["emptyset", "varnothing"], "∅"),
    **dict.fromkeys(["circ", "degree"], "°"),
    **{
        name: unicodedata.lookup(f"GREEK SMALL LETTER {name}")
        for name in ("alpha", "beta", "theta", "mu", "rho", "sigma", "omega", "pi")
    },
    **dict.fromkeys(["dfrac", "tfrac", "cfrac"], "\\frac"),
    **dict.fromkeys(["ldots", "dots", "cdots"], "..."),
    **dict.fromkeys(["to", "rightarrow", "Rightarrow", "implies"], "→"),
    **dict.fromkeys(["approx", "simeq", "sim"], "≈"),
    **{sign: sign for sign in '%&#_{}*$"'},
    "cdot": "*",
    "times": "×",
    "div": "/",
    "pm": "±",
    "infty": "∞",
    "cup": "∪",
    "in": "∈",
    "equiv": "≡",
    "lt": "<",
    "gt": ">",
    "euro": "€",
    "pounds": "£",
    "lbrace": "{",
    "rbrace": "}",
    "lbrack": "[",
    "rbrack": "]",
    "tbinom": "\\binom",
    "dbinom": "\\binom",
    "lfloor": "⌊",
    "rfloor": "⌋",
    "lceil": "⌈",
    "rceil": "⌉",
    "langle": "(",
    "rangle": ")",
}
_WRAPPERS = {
    **dict.fromkeys(["text", "mathrm", "textrm", "texttt", "textit", "operatorname", "mbox"], ""),
    **dict.fromkeys(["textnormal", "textsf", "textup", "mathit", "mathsf", "hbox", "num"], ""),
    **dict.fromkeys(["textbf", "mathbf", "boldsymbol"], BOLD),
    **dict.fromkeys(["boxed", "fbox", "framebox"], BOX),
}
_DISPLAY = re.compile(r"\$\$[^$]*\$\$|\\\[(?:[^\\]|\\[^\[\]])*+\\\]")
_MATRIX = re.compile(r"\\begin\{[pb]?matrix\}((?:(?!\\begin|\\end).)*+)\\end\{\w+\}", re.DOTALL)
_OPENS_BOLD = r"(?<![\w*)])(?:\*{2,3}|__)(?=[^\s*_])"
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"~~[^~\n]*~~|<!--[^<>]*-->|^ ?(?:```|~~~)[\w+-]*$", ""),
        (r"\\(?:begin|end)\{\w+\*?\}", " "),
        (r"<answer>|^(?:\*\*)?Answer(?:\*\*)? (?= *[$\\])|^\*\*Answer\*\* (?=\d)", "Answer: "),
        (r"(?<=\n)(?:A:|####) (?=[-$]?\d[^\n ]*\s*\Z)", "Answer: "),  # A last line, as in GSM8K.
        (r"<<[-+*/=.()\d ]+>>", ""),  # GSM8K's notes for a calculator.
        (r"<\|\w+\|>\w*|I hope it is correct\.", ""),  # Chat templates and few-shot prompts.
        (r"(\bis [\d,]{6,})!$", r"\1."),  # In a sentence, this is not a vast factorial.
        (r"(?<!\\)\\\\(?=[a-z]{2})", r"\\"),  # A command that was escaped twice.
        (r"\\boxed ([^\s${]+)", r"\\boxed{\1}"),
        (r"\\pmod ?(?:\{([^{}]*)\}|(\w+))", r" (mod \1\2)"),
        (r"(?<=[\d})])(?=\\(?:text\w*|mbox) ?\{[A-Za-z])", " "),
        (r"(?<=[\d}])\$!", "$."),  # Outside the mathematics, this is no factorial.
        (r"\{([^{}\\]*)\\choose\b([^{}]*)\}", r"\\binom{\1}{\2}"),
        (r'^\{?"(?:final_)?answer": ?([^{}\n]*?)(?:,(?= ?"\w+":)|[,}]?$)', r"Answer: \1\n"),
        (r"\{([^{}\\]*)\\over\b([^{}]*)\}", r"{{\1}/{\2}}"),
        (r"</?(?:b|strong)>", "**"),
        (r"</answer>|</?(?:p|u|em|code|br)>|&(?==|\\approx)", ""),
        (r" ?\{, ?\}|,\\! ?|(?<=\d)~(?=\d{3}\b)", ","),
        (r"(?<!\\)\$(?=[^$\n]*\$)([^$\n]*)(?<!\\)\$(?!\d)", r"\1"),
        (r"(?<!\\)\$(?=\\)|(?<=\})\$|(?<=\}\.)\$|(?<=[\w}])~(?=[\w\\])", " "),  # A stray $ or tie.
        (r"`{1,3}([^`\n]++)`{1,3}", r"**\1**"),
        (rf"{_OPENS_BOLD}((?:(?!{_OPENS_BOLD}).)+?)"
         r"(?:(?<=:)\*\*|(?<=[^\s*])(?:\*{2,3}|__)(?![\w(]))", rf"{BOLD}\1{END}"),
        (r"(?<![\w*)}])([*_])(?=[^\s*_])([^*_\n]+)(?<=\S)\1(?![\w*(])", r"\2"),
        (r"\*{4}", ""),
    ]
]  # fmt: skip


def marked(text: str) -> str:
    text = re.sub(r"[⁰¹²³⁴-⁹⁺⁻ⁿ]+", r"^(\g<0>)", text.translate(_SIGNS))
    text = re.sub(r"(?<!\d)[¼-¾⅐-⅞](?=[(√πa-z])", r"(\g<0>)", text)
    text = re.sub(r"(?<=\d)[¼-¾⅐-⅞]", r" \g<0>", text)  # Or 3½ would become 31/2.
    text = re.sub(r"[₀-₉]+", r"_\g<0>", text)
    # Normalising takes quadratic time in a run of accents, so it is done in pieces.
    text = re.sub(r"(?s).{1,500}", lambda piece: unicodedata.normalize("NFKC", piece[0]), text)
    spend_on(text)
    text = text.translate(_SIGNS)
    text = text.rpartition("</think>")[2].strip() or text
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    text = _MATRIX.sub(_as_tuple, text)
    text = _DISPLAY.sub(lambda block: rf"\[{block[0][2:-2]}\]".replace("\n", " "), text)
    text = re.sub(r"\*{2}(`{1,3}[^`\n]++`{1,3})\*{2}", r"\1", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = re.sub(r"\\([A-Za-z]+|.)", lambda m: _COMMANDS.get(m[1], m[0]), _unwrapped(text))
    return re.sub(" +", " ", re.sub(r"\^(?:°|\{°\})", "°", text))


def unmarked(text: str) -> str:
    return re.sub(f"[{BOLD}{BOX}{END}]", "", text).strip()


def _as_tuple(matrix: re.Match[str]) -> str:
    """Writes a vector as a tuple, and a matrix as a tuple of rows."""
    rows = [row.split("&") for row in " ".join(matrix[1].split()).split("\\\\") if row.strip()]
    items = [f"({', '.join(row)})" if len(row) > 1 else row[0] for row in rows]
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def _unwrapped(text: str) -> str:
    """Replaces commands such as `\\text{}` and `\\boxed{}` by what they hold."""
    closers: list[str] = []
    box_depth = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal box_depth
        if match[0] == "}":
            if len(closers) == box_depth:
                box_depth = 0
            return closers.pop() if closers else "}"
        mark = _WRAPPERS.get(match[1])
        if mark and box_depth:  # Emphasis inside a box would hide the box.
            mark = ""
        closers.append("}" if mark is None else mark and END)
        if mark == BOX:
            box_depth = len(closers)
        return match[0] if mark is None else mark

    return re.sub(r"(?:\\([a-z]+) ?)?\{|\}", replace, text)
