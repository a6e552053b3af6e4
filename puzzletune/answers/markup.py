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
    **dict.fromkeys(["displaystyle", "bigg", "Bigg", "(", ")", "[", "]"], ""),
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad", "\\"], " "),
    **dict.fromkeys(["dfrac", "tfrac", "cfrac"], "\\frac"),
    **dict.fromkeys(["ldots", "dots", "cdots"], "..."),
    **dict.fromkeys(["to", "rightarrow", "Rightarrow", "implies"], "→"),
    **dict.fromkeys(["approx", "simeq", "sim"], "≈"),
    **{sign: sign for sign in "%&#_{}*$"},
    "cdot": "*",
    "times": "×",
    "div": "/",
    "pi": "π",
    "circ": "°",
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
    "num": "",
    **dict.fromkeys(["textbf", "mathbf", "boldsymbol"], BOLD),
    **dict.fromkeys(["boxed", "fbox"], BOX),
}
_DISPLAY = re.compile(r"\$\$[^$]*\$\$|\\\[(?:[^\\]|\\[^\[\]])*+\\\]")
_OPENS_BOLD = r"(?<![\w*)])(?:\*{2,3}|__)(?=[^\s*_])"
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"~~[^~\n]*~~|<!--[^<>]*-->|^ ?(?:```|~~~)[\w+-]*$|\\(?:begin|end)\{\w+\*?\}", ""),
        (r"<answer>|^\*\*Answer\*\* (?=[\d$\\])", "Answer: "),
        (r'^\{?"(?:final_)?answer": ?([^{}\n]*?)(?:,(?= ?"\w+":)|[,}]?$)', r"Answer: \1\n"),
        (r"\{([^{}\\]*)\\over\b([^{}]*)\}", r"{{\1}/{\2}}"),
        (r"</?(?:b|strong)>", "**"),
        (r"</answer>|</?(?:p|u|em|code|br)>|^ ?(?:> )+|&(?==|\\approx)", ""),
        (r"\{,\}|(?<=\d)~(?=\d{3}\b)", ","),
        (r"(?<!\\)\$(?=[^$\n]*\$)([^$\n]*)(?<!\\)\$(?!\d)", r"\1"),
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
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    text = _DISPLAY.sub(lambda block: block[0].strip("$").replace("\n", " "), text)
    text = re.sub(r"\*{2}(`{1,3}[^`\n]++`{1,3})\*{2}", r"\1", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = re.sub(r"\\([A-Za-z]+|.)", lambda m: _COMMANDS.get(m[1], m[0]), _unwrapped(text))
    return re.sub(" +", " ", re.sub(r"\^(?:°|\{°\})", "°", text))


def unmarked(text: str) -> str:
    return re.sub(f"[{BOLD}{BOX}{END}]", "", text).strip()


def _unwrapped(text: str) -> str:
    closers: list[str] = []

    def replace(match: re.Match[str]) -> str:
        if match[0] == "}":
            return closers.pop() if closers else "}"
        mark = _WRAPPERS.get(match[1])
        closers.append("}" if mark is None else mark and END)
        return match[0] if mark is None else mark

    return re.sub(r"(?:\\([a-z]+) ?)?\{|\}", replace, text)
