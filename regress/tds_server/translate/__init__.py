"""Syntax trees to PostgreSQL statements, with the T-SQL type of every value."""
