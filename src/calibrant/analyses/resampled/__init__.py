"""The verbs by bootstrap or permutation, one file for each."""
