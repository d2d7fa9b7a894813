"""Rhine's paradox: among 1,000 people who guess at 10 cards, somebody looks psychic."""

import itertools

import numpy as np

import calibrant as cb

GUESSERS, CARDS = 1000, 10
rng = np.random.default_rng(1950)


def sitting(guessers, alpha):
    """Everybody guesses red or blue at random, and is tested against chance."""
    guesser = np.repeat(guessers, CARDS)
    study = cb.Study({"guesser": guesser, "right": rng.integers(2, size=len(guesser))})
    study.mean("right", by="guesser", null=0.5, alternative="greater", method="permutation")
    return study.tests(alpha=alpha)


# Only a perfect score has p below 0.001. Three crowds in five hold one, so search until one does.
for crowd in itertools.count(1):
    search = sitting(range(1, GUESSERS + 1), alpha=0.001)
    if psychics := [row for row in search.rows if row.estimate == 1]:
        break
    print(f"Crowd {crowd}: nobody got every card.")

for row in psychics:
    print(f"Crowd {crowd}: guesser {row.group} got every card, p = {row.p_unadjusted:.5f}.")
print(search.verdict)

for row in sitting([row.group for row in psychics], alpha=0.05).rows:
    right = round(row.estimate * CARDS)
    print(f"Retest: guesser {row.group} got {right} of {CARDS}, p = {row.p_unadjusted:.2f}.")
