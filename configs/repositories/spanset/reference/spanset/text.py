import re

from .sets import SpanError, SpanSet


def parse(text):
    spans = []
    for item in text.split(",") if text.strip() else []:
        match = re.fullmatch(r"\s*([0-9]+)\s*(?:-\s*([0-9]+)\s*)?", item)
        if not match:
            raise SpanError(f"cannot read {item!r}")
        spans.append((int(match[1]), int(match[2] or match[1])))
    return SpanSet(spans)


def render(spanset):
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in spanset.spans)
