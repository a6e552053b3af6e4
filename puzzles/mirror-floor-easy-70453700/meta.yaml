answer: (484, -237)
family: mirror-floor
difficulty: easy
seed: '1'
explanation: Ignore the orange panes and trace the ray, keeping its true position as well as its place
  in the tile. It first reflects at (1, 0). After 72 steps and 32 reflections it is on a green square
  heading east again, displaced by (24, -12), and the path repeats from there. Reflection 643 comes
  after 20 whole laps, and is number 3 of its lap, which in the first lap is at (4, 3). So it is at
  (4, 3) + 20 * (24, -12) = (484, -237).
milestones:
- description: The number of reflections before the path repeats
  value: '32'
- description: The number of steps before the path repeats
  value: '72'
- description: The displacement over one lap
  value: (24, -12)
- description: The number of whole laps before the reflection sought
  value: '20'
