class SpanError(ValueError):
    pass


class SpanSet:
    def __init__(self, spans=()):
        merged = []
        for first, last in sorted(map(tuple, spans)):
            if first > last:
                raise SpanError(f"{first}-{last} runs backwards")
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
            else:
                merged.append((first, last))
        self._spans = tuple(merged)

    @property
    def spans(self):
        return self._spans

    def __contains__(self, number):
        return any(first <= number <= last for first, last in self.spans)

    def __len__(self):
        return sum(last - first + 1 for first, last in self.spans)

    def __iter__(self):
        for first, last in self.spans:
            yield from range(first, last + 1)

    def __eq__(self, other):
        return isinstance(other, SpanSet) and self.spans == other.spans

    def __hash__(self):
        return hash(self.spans)

    def __or__(self, other):
        return SpanSet(self.spans + other.spans)

    def __and__(self, other):
        pairs = ((max(a, c), min(b, d)) for a, b in self.spans for c, d in other.spans)
        return SpanSet((first, last) for first, last in pairs if first <= last)

    def __sub__(self, other):
        ends = [end for span in self.spans + other.spans for end in span]
        if not ends:
            return self
        fence = SpanSet((end, end) for end in (min(ends) - 1, max(ends) + 1))
        return self & (other | fence).gaps()

    def gaps(self):
        spans = self.spans
        return SpanSet((spans[i - 1][1] + 1, spans[i][0] - 1) for i in range(1, len(spans)))
