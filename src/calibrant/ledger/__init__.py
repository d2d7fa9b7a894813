"""Plans and records on disk, and what follows from them: which tests count, and as what."""
