"""A room's day."""

from .clock import to_minutes, to_text
from .spans import gaps


def free_slots(bookings, opens="08:00", closes="18:00"):
    """Bookings and slots are written like 09:00-10:30."""
    spans = [tuple(map(to_minutes, booking.split("-"))) for booking in bookings]
    free = gaps(spans, to_minutes(opens), to_minutes(closes))
    return [f"{to_text(start)}-{to_text(end)}" for start, end in free]
