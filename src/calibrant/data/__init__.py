"""Reading tables, typing their columns, and formulas."""
