"""Jobs with a poll_interval, and the workers that serve them."""
