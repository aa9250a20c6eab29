"""Every query, by what it is about."""
