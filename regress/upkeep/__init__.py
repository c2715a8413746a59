"""Keeping a target right after its first load: repairs, deletes, bad rows and schema changes."""
