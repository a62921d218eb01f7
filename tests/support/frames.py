"""What a pandas frame should read as."""

import numpy as np
import pandas as pd

from support.arrays import objects


def columns_of(frame):
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("values" if frame.name is None else frame.name)
    columns = {}
    for label, column in frame.items():
        columns[str(label)] = values = values_of(column)
        if values.dtype == object and column.isna().any():
            columns[f"{label}/valid"] = column.notna().to_numpy()
    return columns


def values_of(column):
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    values = np.asarray(column)
    if values.dtype == object:
        return objects(["" if pd.isna(value) else value for value in values])
    return values
