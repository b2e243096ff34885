"""Loading, statistics, comparison, figures and reports."""
