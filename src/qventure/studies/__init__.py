"""Grids of trials, their statistics and their report."""
