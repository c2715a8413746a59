"""Concurrent writers against runs that are killed at random. `make torture` runs them at length."""
