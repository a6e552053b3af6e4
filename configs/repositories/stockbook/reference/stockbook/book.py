class Shortage(Exception):
    def __init__(self, missing):
        super().__init__(f"{missing} units short")
        self.missing = missing


class Book:
    def __init__(self):
        self._lots, self._history = {}, []

    def receive(self, item, quantity, unit_cents):
        self._change(item, quantity, [*self._lots.get(item, []), (quantity, unit_cents)])

    def issue(self, item, quantity):
        wanted, before, left = quantity, self.value(item), []
        for units, price in self._lots.get(item, []):
            taken = min(units, wanted)
            wanted -= taken
            if taken < units:
                left.append((units - taken, price))
        if wanted > 0:
            raise Shortage(wanted)
        self._change(item, quantity, left)
        return before - self.value(item)

    def quantity(self, item):
        return sum(units for units, _ in self._lots.get(item, []))

    def value(self, item):
        return sum(units * price for units, price in self._lots.get(item, []))

    def items(self):
        return sorted(item for item, lots in self._lots.items() if lots)

    def undo(self):
        item, lots = self._history.pop()
        self._lots[item] = lots

    def _change(self, item, quantity, lots):
        if quantity <= 0:
            raise ValueError("the quantity must be above zero")
        self._history.append((item, self._lots.get(item, [])))
        self._lots[item] = lots
