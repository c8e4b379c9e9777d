"""The lab's other providers, and the clusters that `lab up --with` adds."""
