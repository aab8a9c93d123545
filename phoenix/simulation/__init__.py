"""The real strategies, against a table of recorded results."""
