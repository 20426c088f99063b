"""``radarnets monitor``."""

COMMANDS: tuple = ()
