"""Places chains of functions on cores, so that each meets its SLA."""
