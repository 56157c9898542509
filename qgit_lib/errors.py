"""What qgit raises and warns about, as opposed to its own faults."""


class QgitError(Exception):
    """The call or the file is unusable. The message names the cause and, where there is one, the cure."""


class QgitWarning(UserWarning):
    """The work went on, but not quite as asked."""
