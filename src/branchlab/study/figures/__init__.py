"""The page-sized figures of the study's notebooks, and the panels that only they use."""
