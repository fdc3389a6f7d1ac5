"""A study's configuration, runner and statistics, with its store, figures and generated prose."""
