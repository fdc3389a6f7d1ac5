"""The finder's second layer: the skeleton of one cluster, and the test of its forks."""
