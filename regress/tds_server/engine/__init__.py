"""Runs statements: sessions, transactions, the catalog and the system views."""
