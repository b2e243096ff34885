"""Testbeds of several hosts: making one from namespaces, and checking any of them before a run."""
