"""What can be wrong with data. Bad arguments raise ValueError or TypeError, and I/O OSError."""


class Error(Exception):
    """The base of batchmill's errors.

    >>> try:
    ...     bm.TFRecord("notes.txt")
    ... except bm.Error as error:
    ...     print(error)
    """

    __module__ = "batchmill"


class CorruptDataError(Error):
    """A file is cut, damaged or not of its format. Names the file, the place and the cause."""

    __module__ = "batchmill"


class SchemaError(Error):
    """Data is not of the expected type or shape. Names the place, the column and both of those."""

    __module__ = "batchmill"


class UnsupportedError(Error):
    """Data is valid but cannot be read. Names the feature and a way round it."""

    __module__ = "batchmill"
