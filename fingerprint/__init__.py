"""Telemetry, resource graphs, workload fingerprints and allocation."""
