"""`flockyard demo`: a few jobs burst from a full home, and the pool returns to zero."""
