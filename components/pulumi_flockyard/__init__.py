"""Pulumi components that let an HTCondor pool borrow machines."""
