"""Seeded simulations of coverage, width and error rates."""
