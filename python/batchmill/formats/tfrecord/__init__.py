"""TFRecord files, and the Example records in them."""
