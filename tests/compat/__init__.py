"""Compares real distributions in a virtual environment with the same wheels in a release."""
