"""What a pandas frame should read as."""

import numpy as np
import pandas as pd

from support.arrays import objects


def columns_of(frame):
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("values" if frame.name is None else frame.name)
    return {str(label): values_of(column) for label, column in frame.items()}


def values_of(column):
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    values = np.asarray(column)
    if values.dtype == object:
        return objects(["" if pd.isna(value) else value for value in values])
    return values
