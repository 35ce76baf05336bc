"""The driver's parts. They need only the standard library."""
