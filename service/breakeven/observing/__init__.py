"""Reads a fleet's past from Prometheus, as windows. It runs on the user's machine, and not in the service."""
