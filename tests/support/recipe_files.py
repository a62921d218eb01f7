"""The files that docs/recipes.md reads."""

import json

import anndata
import h5py
import numpy as np
import pandas as pd
import soundfile
import xarray as xr
from PIL import Image
from scipy import sparse


def write_media(folder):
    names = [f"{n}.jpg" for n in range(5)]
    (folder / "photos").mkdir()
    for n, name in enumerate(names):
        Image.effect_noise((90 + n, 70), 50).convert("RGB").save(folder / "photos" / name)
    pd.DataFrame({"file": names[::-1], "label": range(5)}).to_csv(folder / "labels.csv")
    notes = [{"image_id": n // 2, "bbox": [1, 2, 30.5, 40], "category_id": n} for n in range(7)]
    listed = [{"id": n, "file_name": name} for n, name in enumerate(names)]
    (folder / "instances.json").write_text(json.dumps({"images": listed, "annotations": notes}))
    (chapter := folder / "LibriSpeech" / "19" / "198").mkdir(parents=True)
    for n, seconds in enumerate([1, 2, 7, 25]):
        soundfile.write(chapter / f"19-198-{n}.flac", np.zeros(16_000 * seconds), 16_000)
    (chapter / "19-198.trans.txt").write_text("".join(f"19-198-{n} SAID {n}\n" for n in range(4)))


def write_all(folder):
    write_media(folder)
    clicks = {"day": [1, 2] * 3, "age": range(6), "price": 0.5, "site": list("abcabc")}
    pd.DataFrame(clicks | {"ids": [[1, 2]] * 6}).to_parquet(
        folder / "clicks", partition_cols=["day"]
    )
    rng = np.random.default_rng(0)
    with h5py.File(folder / "demos.hdf5", "w") as file:
        for n in range(3):
            file[f"data/demo_{n}/obs/state"] = rng.random((10 + n, 9))
            file[f"data/demo_{n}/actions"] = rng.random((10 + n, 7))
    with h5py.File(folder / "molecules.h5", "w") as file:
        for atoms in range(2, 9):
            file[f"m{atoms}/numbers"] = np.ones(atoms, "u1")
            file[f"m{atoms}/positions"] = rng.random((atoms, 3))
            file[f"m{atoms}"].attrs["energy"] = rng.random()
    for n in range(2):
        with h5py.File(folder / f"flow-{n}.hdf5", "w") as file:
            file["t0_fields/density"] = rng.random((3, 8, 32, 32), "f4")
            file["scalars/reynolds"] = rng.random(3)
        with h5py.File(folder / f"scan-{n}.h5", "w") as file:
            image = rng.random((40 + n, 32, 20 + n), "f4")
            file.create_dataset("image", data=image, compression="gzip")
            file.create_dataset("mask", data=image > 0.5, compression="gzip")
        fields = {
            name: (("time", "lat", "lon"), rng.random((9, 18, 36))) for name in ("t2m", "u10")
        }
        packing = dict.fromkeys(fields, {"dtype": "i2", "scale_factor": 1e-3, "_FillValue": -1})  # noqa: RUF024
        xr.Dataset(fields).to_netcdf(folder / f"era-{n}.nc", engine="h5netcdf", encoding=packing)
        obs = pd.DataFrame({"cell_type": pd.Categorical(["B", "T"] * 3)}, list("abcdef"))
        with anndata.settings.override(allow_write_nullable_strings=True):
            cells = anndata.AnnData(sparse.random(6, 20, 0.2, "csr"), obs)
            cells.write_h5ad(folder / f"atlas-{n}.h5ad")
