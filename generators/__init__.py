"""Traffic generators behind one interface."""
