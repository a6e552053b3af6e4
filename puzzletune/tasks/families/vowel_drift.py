"""A cipher. The twist: the shift drifts after each vowel of the plain text, not the cipher text."""

from dataclasses import dataclass
from random import Random
from string import ascii_uppercase as ALPHABET
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed

_NOUNS = """
    ACORN ANCHOR ANVIL APRON BADGER BARLEY BASKET BEACON BISCUIT BLANKET BRIDGE BUCKET CABBAGE CAMEL
    CANDLE CANYON CASTLE CELLAR CHERRY CHIMNEY CLOVER COMET COPPER CRADLE CRICKET DAGGER DOLPHIN
    DRAGON EAGLE ENGINE FALCON FEATHER FERRET FIDDLE FOREST GARLIC GINGER GLACIER GOBLET GRANITE
    HAMMER HELMET HERON HONEY ISLAND IVORY JACKET JUNGLE KETTLE KITTEN LADDER LANTERN LEMON LIZARD
    MAGNET MARBLE MEADOW MIRROR MONKEY MUSTARD NAPKIN NEEDLE OCEAN ONION ORCHARD OTTER OYSTER PADDLE
    PARROT PEBBLE PENCIL PEPPER PIGEON PLANET POCKET PUMPKIN QUARRY RABBIT RAVEN RIBBON SADDLE
    SALMON SHOVEL SILVER SPIDER TEMPLE THIMBLE TIGER TRUMPET TUNNEL TURNIP UMBRELLA VALLEY VELVET
    VIOLIN WALNUT WALRUS WILLOW WINDOW ZEBRA
"""
_VOWELS = "AEIOU"
_CRIB = "THEPASSWORDFORTHENORTHGATETONIGHTIS"


@dataclass(frozen=True)
class VowelDrift(Family):
    name = "vowel-drift"

    key: tuple[int, ...]
    """One number, which is given; or several, to be found from the crib."""
    drift: int
    padding: str
    """What comes before the crib. With any, the drift is not given either."""
    password: tuple[str, ...]

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        key = [rng.randint(1, 25) for _ in range(between(rng, level, (1, 1), (5, 8), (14, 18)))]
        padding = rng.sample(_NOUNS.split(), between(rng, level, (0, 0), (0, 0), (18, 30)))
        password = rng.sample(_NOUNS.split(), between(rng, level, (2, 2), (3, 3), (4, 4)))
        return cls(tuple(key), rng.randint(1, 25), "".join(padding), tuple(password))

    def _fits(self, cipher: str, start: int, drift: int) -> bool:
        """Whether the crib at `start` leaves a key that repeats as it should."""
        period = len(self.key)
        key = _undrifted(cipher[start : start + len(_CRIB)], drift)
        return key[period:] == key[:-period]

    def pose(self) -> Posed | None:
        period, start, password = len(self.key), len(self.padding), "".join(self.password)
        plain = self.padding + (_CRIB if period > 1 else "") + password
        shifts = [
            (self.key[at % period] + self.drift * vowels) % 26
            for at, vowels in enumerate(_vowels_before(plain))
        ]
        numbers = [(ALPHABET.index(p) + shift) % 26 for p, shift in zip(plain, shifts, strict=True)]
        cipher = "".join(ALPHABET[number] for number in numbers)
        first_shifts = listed(shifts[start : start + 8])
        milestones: dict[str, object]
        if period == 1:
            base = (
                f"The base shift is {self.key[0]} for every letter, and the drift is {self.drift}."
            )
            content = "The whole message is the password"
            method = f"""Decode from the left, adding {self.drift} to the shift after each decoded
                vowel. The shifts begin {first_shifts}."""
            milestones = {
                "The first cipher letters as numbers, counting from zero": listed(numbers[:8]),
                "The shifts of the first letters": first_shifts,
            }
        else:
            places = range(len(cipher) - len(_CRIB) + 1)
            if start and sum(self._fits(cipher, p, d) for p in places for d in range(26)) > 1:
                return None
            key = listed(_undrifted(cipher[start : start + len(_CRIB)], self.drift)[:period])
            base = f"""The base shifts are a secret list of {period} whole numbers, used in turn,
                one for each letter, and over again when the list runs out. The drift is
                {"a secret whole number" if start else self.drift}."""
            content = f"""The message opens with {"some idle words and then " if start else ""}the
                letters {_CRIB}. All that follows them is the password"""
            search = f"""Try every place for the known letters and every drift: what is left of the
                shifts must repeat every {period} letters. That happens only after {start} letters
                and with drift {self.drift}. Earlier vowels add a constant, which can be counted as
                part of the base shifts."""
            method = f"""{search if start else "The known letters give the key away."} Cipher minus
                plain begins {first_shifts} there. Taking off the drift leaves the base shifts
                {key}. Decode onwards, adding {self.drift} after each decoded vowel."""
            milestones = {
                "The number of letters before the known ones": start,
                "The shifts of the first known letters": first_shifts,
                "The base shifts, as they stand from the first known letter": key,
            }
        return Posed(
            statement=f"""
            A sentry enciphers a message, written in capitals without spaces, by moving each letter
            forward in the alphabet, wrapping from Z to A. A letter moves by its *base shift*, plus
            the *drift* once for every vowel (A, E, I, O or U) that comes anywhere before it in the
            original message. {base} The result is:

            ```
            {cipher}
            ```

            {content}: {len(self.password)} English nouns run together. What is the password?
            """,
            answer=password,
            accept=(" ".join(self.password),),
            form="the password, as one run of letters",
            explanation=f"{method} The password is {password}.",
            milestones=milestones,
        )


def _vowels_before(text: str) -> list[int]:
    counts = [0]
    for letter in text[:-1]:
        counts.append(counts[-1] + (letter in _VOWELS))
    return counts


_CRIB_VOWELS = _vowels_before(_CRIB)


def _undrifted(cipher: str, drift: int) -> list[int]:
    letters = zip(cipher, _CRIB, _CRIB_VOWELS, strict=True)
    return [(ord(c) - ord(p) - drift * vowels) % 26 for c, p, vowels in letters]
