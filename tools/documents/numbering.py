"""The numbers that a word processor puts before clauses, and does not store with them."""

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_LARGEST_SPELLED = 3999


def numeral(number: int, style: str) -> str:
    """`style` is how the number one is written: 1, 01, a, A, i or I. Any other gives digits."""
    if style.lower() not in ("a", "i") or not 0 < number <= _LARGEST_SPELLED:
        return str(number).zfill(len(style) if style == "01" else 0)
    if style.lower() == "a":
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)
    else:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.isupper() else text


class Counter:
    """Of one list with several levels, from 0."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def advance(self, level: int, start: int, restarts: bool = False) -> None:
        counts = {above: count for above, count in self._counts.items() if above <= level}
        counts[level] = start if restarts or level not in counts else counts[level] + 1
        self._counts = counts

    def at(self, level: int, start: int) -> int:
        return self._counts.get(level, start)
