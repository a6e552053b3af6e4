"""Spans are (start, end) in minutes. The end is not included."""


def merge(spans):
    """The same minutes as the fewest spans, in order. Spans that touch become one."""
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged


def gaps(spans, first, last):
    """The spans from `first` to `last` that none of `spans` covers."""
    free, cursor = [], first
    for start, end in merge(spans):
        if cursor < min(start, last):
            free.append((cursor, min(start, last)))
        cursor = max(cursor, end)
    if cursor < last:
        free.append((cursor, last))
    return free
