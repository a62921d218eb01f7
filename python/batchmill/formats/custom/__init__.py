"""Records in a format of the user's own: a framing and a parser."""
