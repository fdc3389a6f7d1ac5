"""Clean and scale a table with one fitted object, the ``Preprocessor``, which also transforms new rows."""
