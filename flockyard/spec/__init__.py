"""What an administrator writes, as typed values."""
