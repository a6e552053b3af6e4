import heapq


class CycleError(ValueError):
    def __init__(self, steps):
        self.steps = sorted(steps)
        super().__init__(f"a cycle blocks {', '.join(self.steps)}")


class Graph:
    def __init__(self):
        self._needs, self._users = {}, {}

    def add(self, step, *needs):
        for name in (step, *needs):
            self._needs.setdefault(name, set())
            self._users.setdefault(name, set())
        for need in needs:
            self._needs[step].add(need)
            self._users[need].add(step)

    def order(self):
        waiting = {step: len(needs) for step, needs in self._needs.items()}
        ready = sorted(step for step in waiting if not waiting[step])
        placed = []
        while ready:
            placed.append(heapq.heappop(ready))
            for user in self._users[placed[-1]]:
                waiting[user] -= 1
                if not waiting[user]:
                    heapq.heappush(ready, user)
        if len(placed) < len(waiting):
            raise CycleError(waiting.keys() - placed)
        return placed

    def stages(self):
        depths = self._finish_times(dict.fromkeys(self._needs, 1))
        stages = [[] for _ in range(max(depths.values(), default=0))]
        for step in sorted(depths):
            stages[depths[step] - 1].append(step)
        return stages

    def affected(self, step):
        found, todo = set(), [step]
        while todo:
            new = self._users[todo.pop()] - found
            found |= new
            todo += new
        return found

    def duration(self, seconds):
        return max(self._finish_times(seconds).values(), default=0)

    def _finish_times(self, seconds):
        times = {}
        for step in self.order():
            start = max((times[need] for need in self._needs[step]), default=0)
            times[step] = start + seconds.get(step, 0)
        return times


def load(text):
    graph = Graph()
    for number, line in enumerate(text.splitlines(), 1):
        step, colon, needs = line.partition("#")[0].partition(":")
        if colon and len(step.split()) == 1:
            graph.add(step.strip(), *needs.split())
        elif colon or step.strip():
            raise ValueError(f"line {number}: write `step: needs`")
    return graph
