"""Files that are a run of records, whatever their format."""
