"""One file per verb: prepared columns in, a Result out."""
