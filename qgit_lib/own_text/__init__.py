"""Users' own text and systems.

The files here parse a user's passages, train on them, compare a user's system and show results. `readers/`
lies under them. `answers/`, `quiz/` and `asking/` are built on them, in that order.
"""
