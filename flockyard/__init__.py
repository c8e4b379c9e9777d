"""Lets an HTCondor pool borrow machines."""
