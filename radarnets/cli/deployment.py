"""``radarnets train``, ``predict`` and ``export``."""

COMMANDS: tuple = ()
