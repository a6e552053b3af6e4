import unittest

from rooms.agenda import free_slots
from rooms.clock import to_minutes, to_text


class Rooms(unittest.TestCase):
    def test_clock(self):
        self.assertEqual(to_text(to_minutes("9:05")), "09:05")

    def test_empty_day(self):
        self.assertEqual(free_slots([]), ["08:00-18:00"])

    def test_overlapping_bookings(self):
        free = free_slots(["10:00-12:00", "09:00-11:00"])
        self.assertEqual(free, ["08:00-09:00", "12:00-18:00"])

    def test_booking_before_opening(self):
        self.assertEqual(free_slots(["07:00-09:00"]), ["09:00-18:00"])

    def test_call_during_a_workshop(self):
        free = free_slots(["09:00-16:00", "10:00-10:30"])
        self.assertEqual(free, ["08:00-09:00", "16:00-18:00"])


if __name__ == "__main__":
    unittest.main()
