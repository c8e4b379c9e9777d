"""What runs as root: the supervisor, in namespaces of its own, and the keeper outside them."""
