"""Arrays in, arrays out: no tables, column names, files or printing."""
