"""The HTML report and the output files of an analysis."""
