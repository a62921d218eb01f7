"""Files that are a run of records: TFRecord, and formats of the user's own."""
