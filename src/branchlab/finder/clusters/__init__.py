"""The finder's first layer: groups of rows that significant density valleys separate."""
