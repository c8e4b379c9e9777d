"""The real Pulumi engine, run with no plugin download and no account."""
