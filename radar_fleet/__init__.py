"""Run coding agents on your own servers, and land only what passes."""

__version__ = "0.2.0"
