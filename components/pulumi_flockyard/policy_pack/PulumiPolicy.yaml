description: What no deployment of a Flockyard pool may do.
version: 1.0.0
# No virtualenv: the pack runs in the Python that has Flockyard.
runtime: python
