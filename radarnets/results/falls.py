"""Which classes are falls, told from their names."""

import re

_FALL = re.compile(r"fall(s|en|ing|down|(for|back|side)wa[a-z]+)?|fell")
_NOT_QUITE = {"no", "non", "not", "near", "without", "after", "from", "asleep"}


def is_fall(name: object) -> bool:
    """Whether a class name has a word for falling, and none that takes it back.

    Examples
    --------
    >>> [is_fall(name) for name in ("Fall", "fallen_prone", "A06FallForward", "no_fall", "nonfall")]
    [True, True, True, False, False]
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))]
    for word in words:
        if word in _NOT_QUITE:
            return False
        if _FALL.fullmatch(word):
            return "asleep" not in words
    return False
