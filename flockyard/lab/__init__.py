"""The whole system on one Linux machine, with no account."""
