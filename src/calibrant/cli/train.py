"""Verbs."""

VERBS = ()
