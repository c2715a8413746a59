"""T-SQL text to syntax trees."""
