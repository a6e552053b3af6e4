"""What it will cost reflection to read the past traces."""

from collections.abc import Sequence
from math import ceil

from puzzletune.commands.estimate import TraceReading
from puzzletune.core.model import Prices
from puzzletune.optimization.gepa_search.schedule import TRACES_IN_A_REQUEST
from puzzletune.optimization.search import PastTrace

_TOKEN_CHARS = 3.5
_REQUEST_TOKENS, _REPLY_TOKENS = 600, 1000


def cost_of_reading(
    traces: Sequence[PastTrace], baseline_chars: int, prices: Prices | None
) -> TraceReading:
    """Each request also holds the baseline, and the rules of the replies before it."""
    requests = ceil(len(traces) / TRACES_IN_A_REQUEST)
    chars = sum(len(trace.text) for trace in traces) + requests * baseline_chars
    written = requests * _REPLY_TOKENS
    read = ceil(chars / _TOKEN_CHARS) + requests * _REQUEST_TOKENS + requests * written // 4
    return TraceReading(
        traces=len(traces),
        requests=requests,
        input_tokens=read,
        output_tokens=written,
        cost_usd=prices.cost_of(read, written) if prices else None,
    )
