"""Measurements: python -m benchmarks [PART ...], with the parts listed in __main__.py."""
