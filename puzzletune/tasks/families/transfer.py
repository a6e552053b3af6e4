"""Counts that follow a linear recurrence, taken any number of steps ahead."""

from collections.abc import Sequence

MODULUS = 1_000_000_007
REMAINDER = f"Give the remainder when this number is divided by {MODULUS}."


def advance(
    counts: Sequence[int], step: Sequence[Sequence[int]], times: int, modulus: int | None
) -> list[int]:
    """The row vector `counts` times the matrix `step` to the power `times`."""

    def product(row: Sequence[int], matrix: Sequence[Sequence[int]]) -> list[int]:
        columns = zip(*matrix, strict=True)
        sums = [sum(a * b for a, b in zip(row, column, strict=True)) for column in columns]
        return [total % modulus for total in sums] if modulus else sums

    while times:
        if times % 2:
            counts = product(counts, step)
        step, times = [product(row, step) for row in step], times // 2
    return list(counts)
