"""The code that needs the learning extra. Only workers import it."""
