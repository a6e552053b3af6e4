"""A ray traced through a picture. The twist: some strokes are glass, and only bounces count."""

from dataclasses import dataclass
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.picture import grid_picture


@dataclass(frozen=True)
class MirrorFloor(Family):
    name = "mirror-floor"

    plan: tuple[str, ...]
    """Slashes are mirrors, `r` and `f` rising and falling glass, and `S` is the lamp."""
    bounces: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        side = between(rng, level, (5, 6), (8, 9), (12, 14))
        cells = [rng.choice("//\\\\rf....") for _ in range(side * side)]
        cells[rng.randrange(len(cells))] = "S"
        plan = tuple("".join(cells[at : at + side]) for at in range(0, len(cells), side))
        return cls(plan, between(rng, level, (200, 999), (10**6, 10**7), (10**17, 10**18)))

    def _lap(self, glass_reflects: bool = False) -> tuple[list[tuple[int, int]], int, int, int]:
        """The bounces until the ray leaves a lamp eastwards again, that lamp, and the steps."""
        side = len(self.plan)
        lamp_row, lamp_column = divmod("".join(self.plan).index("S"), side)
        rising, falling = ("/r", "\\f") if glass_reflects else ("/", "\\")
        x, y, east, north, steps = 0, 0, 1, 0, 0
        bounces: list[tuple[int, int]] = []
        while True:  # The ray can be traced backwards, so it must come round to its first state.
            x, y, steps = x + east, y + north, steps + 1
            cell = self.plan[(lamp_row - y) % side][(lamp_column + x) % side]
            if cell == "S" and east == 1:
                return bounces, x, y, steps
            if cell in rising + falling:
                east, north = (north, east) if cell in rising else (-north, -east)
                bounces.append((x, y))

    def pose(self) -> Posed | None:
        lap = bounces, east, north, steps = self._lap()
        if len(bounces) < 2 * len(self.plan) or not (east and north) or lap == self._lap(True):
            return None
        laps, rest = divmod(self.bounces - 1, len(bounces))
        x, y = bounces[rest]
        answer = (x + laps * east, y + laps * north)
        path, png = grid_picture(self.plan)
        return Posed(
            statement=f"""
            ![The tile]({path})

            The picture `{path}` shows a tile of {len(self.plan)} by {len(self.plan)} squares, with
            north at the top. An endless floor is covered with copies of it, edge to edge in
            aligned rows and columns, all the same way up. Each diagonal stroke is an upright pane
            through the centre of its square. A blue pane is a mirror on both faces and turns light
            through a right angle. An orange pane is clear glass and lets light straight through.

            A ray starts at the centre of one of the green squares, heading east. Green squares do
            not affect it. Call its starting square (0, 0), and the square x to the east and y to
            the north of that (x, y); west and south are negative.

            In which square does reflection number {self.bounces} take place?
            """,
            answer=answer,
            form="an ordered pair of integers, written (x, y)",
            assets={path: png},
            explanation=f"""
            Ignore the orange panes and trace the ray, keeping its true position as well as its
            place in the tile. It first reflects at {bounces[0]}. After {steps} steps and
            {len(bounces)} reflections it is on a green square heading east again, displaced by
            {(east, north)}, and the path repeats from there. Reflection {self.bounces} comes after
            {laps} whole laps, and is number {rest + 1} of its lap, which in the first lap is at
            {(x, y)}. So it is at {(x, y)} + {laps} * {(east, north)} = {answer}.
            """,
            milestones={
                "The number of reflections before the path repeats": len(bounces),
                "The number of steps before the path repeats": steps,
                "The displacement over one lap": (east, north),
                "The number of whole laps before the reflection sought": laps,
            },
        )
