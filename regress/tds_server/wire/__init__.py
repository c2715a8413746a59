"""The TDS protocol: packets, TLS, logins, and values as bytes."""
