"""What lets a Linux machine of the lab play Windows."""
