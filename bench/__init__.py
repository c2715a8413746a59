"""Times tidemark against other ways to do the same work. See docs/performance.md."""
