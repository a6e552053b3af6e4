"""Times of day, as minutes after midnight."""


def to_minutes(text):
    hours, minutes = text.split(":")
    return int(hours) * 60 + int(minutes)


def to_text(minutes):
    return f"{minutes // 60:02}:{minutes % 60:02}"
