"""Asking about users' text: `rows` leads from rows to questions, which `writer` writes and `checks` tests."""
