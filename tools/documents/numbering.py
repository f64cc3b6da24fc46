"""The numbers that a word processor puts before clauses, and does not store with them."""

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_LARGEST_SPELLED = 3999


_ALPHABETS = (
    *("абвгдежзиклмнопрстуфхцчшщыэюя", "αβγδεζηθικλμνξοπρστυφχψω", "אבגדהוזחטי", "أبتثجحخدذرزسشصض"),
    *("ابجدهوزحطيكلمن", "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳", "アイウエオカキクケコサシスセソタチツテト"),
    *(
        "イロハニホヘトチリヌルヲ",
        "가나다라마바사아자차카타파하",
        "甲乙丙丁戊己庚辛壬癸",
        "กขคงจฉชซฌญ",
    ),
)
_CHINESE = "〇一二三四五六七八九"


def numeral(number: int, style: str) -> str:
    """`style` is how the number one is written, as in 01, a, I or 一. Any other gives digits."""
    letters = next((one for one in _ALPHABETS if one[0] == style.lower()), "")
    if 0 < number <= len(letters):
        return letters[number - 1].upper() if style.isupper() else letters[number - 1]
    if style == "一" and 0 < number < 100:
        tens, ones = divmod(number, 10)
        return (f"{_CHINESE[tens]}十".lstrip("一") if tens else "") + _CHINESE[ones].strip("〇")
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


class ListCounter:
    """Counts the items of a list with several levels. The first level is 0."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def advance(self, level: int, start: int, restarts: bool = False) -> None:
        counts = {above: count for above, count in self._counts.items() if above <= level}
        counts[level] = start if restarts or level not in counts else counts[level] + 1
        self._counts = counts

    def at(self, level: int, start: int) -> int:
        return self._counts.get(level, start)
