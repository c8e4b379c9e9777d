"""Finds what keeps a pool from working, from an administrator's own credentials."""
