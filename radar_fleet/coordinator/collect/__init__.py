"""Hearing from hosts, and bringing finished work to this machine."""
