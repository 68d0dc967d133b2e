"""Reads floor plans and elevation models from their files."""
