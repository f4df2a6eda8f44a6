"""Numba loops. Arrays in, arrays out."""
