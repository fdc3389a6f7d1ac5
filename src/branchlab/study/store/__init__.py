"""The Parquet store of datasets, fits and results. ``docs/store.md`` specifies the format."""
