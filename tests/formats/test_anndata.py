"""Cells as anndata writes and reads them."""

import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import batchmill as bm
from support.arrays import assert_reads

pytestmark = pytest.mark.filterwarnings("ignore:(?i).*(zarr|consolidated|infer_string)")
anndata.settings.allow_write_nullable_strings = True


def cells(seed, kinds=("B", "T"), genes=30):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(5, 60))
    matrix = sparse.random(count, genes, rng.random() / 2, "csr", "f4", rng)
    obs = {
        "kind": pd.Categorical(rng.choice([*kinds, None], count), kinds),
        "age": rng.random(count),
    }
    data = anndata.AnnData(matrix, pd.DataFrame(obs, [f"cell {n}" for n in range(count)]))
    data.var_names = [f"gene {n}" for n in range(genes)]
    data.layers["counts"], data.obsm["pca"] = (matrix * 9).astype("i4"), rng.random((count, 3))
    return data


@pytest.mark.parametrize("seed", range(9))
def test_cells_are_those_that_anndata_reads(tmp_path, seed):
    if seed % 3 == 2:
        cells(seed).write_zarr(path := tmp_path / "a.zarr")
        data = anndata.read_zarr(path)
    else:
        cells(seed).write_h5ad(path := tmp_path / "a.h5ad", compression=[None, "gzip"][seed % 3])
        data = anndata.read_h5ad(path)
    source = pickle.loads(pickle.dumps(bm.open(path)))
    expected = {
        "X": data.X.toarray(),
        "layers/counts": data.layers["counts"].toarray(),
        "obsm/pca": data.obsm["pca"],
        "obs/age": data.obs["age"].to_numpy(),
        "obs/kind": data.obs["kind"].cat.codes.to_numpy("i8"),
        "obs/_index": data.obs_names.to_numpy(object),
    }
    assert source.schema.keys() == expected.keys()
    assert_reads(source.select(list(expected)), expected)
    assert (source.genes, source.categories) == (list(data.var_names), {"obs/kind": ["B", "T"]})
    ragged = bm.AnnData(path, "X", dense=False)[[4, 0]]
    assert ragged["X/indices"].tolist() == [data.X[n].indices.tolist() for n in (4, 0)]
    assert ragged["X/data"].tolist() == [data.X[n].data.tolist() for n in (4, 0)]


def test_files_share_one_numbering_and_may_be_dense_or_sparse(tmp_path):
    both = [cells(0), cells(1, ("NK", "B"))]
    both[1].X = both[1].X.toarray()
    for n, data in enumerate(both):
        data.write_h5ad(tmp_path / f"{n}.h5ad")
    source = bm.AnnData(tmp_path / "*.h5ad", ["X", "obs/kind"])
    names = [*source.categories["obs/kind"], "nan"]
    expected = [str(kind) for data in both for kind in data.obs["kind"]]
    assert [names[code] for code in source[:]["obs/kind"]] == expected
    assert np.array_equal(source[:]["X"], np.concatenate([both[0].X.toarray(), both[1].X]))


def test_repeated_indices_add_up_as_in_scipy(tmp_path):
    matrix = sparse.csr_matrix(([1.0, 2, 4], [2, 0, 2], [0, 3]), (1, 3))
    anndata.AnnData(matrix).write_h5ad(tmp_path / "a.h5ad")
    assert bm.AnnData(tmp_path / "a.h5ad", "X")[:]["X"].tolist() == matrix.toarray().tolist()


def test_other_genes_csc_and_an_index_past_the_width_are_refused(tmp_path):
    cells(0).write_h5ad(first := tmp_path / "a.h5ad")
    (data := cells(1, genes=31)).write_h5ad(second := tmp_path / "b.h5ad")
    with pytest.raises(bm.SchemaError, match="b.h5ad: its 31 genes differ from the 30 of .*a.h5ad"):
        bm.AnnData([first, second])
    data.X = data.X.tocsc()
    data.write_h5ad(second)
    with pytest.raises(bm.UnsupportedError, match=r"b.h5ad.*CSC.*tocsr\(\)"):
        bm.AnnData(second)
    for index in (30, -1):
        with h5py.File(first, "a") as file:
            file["X/indices"][3] = index
        with pytest.raises(bm.CorruptDataError, match=f"a.h5ad.*{index}"):
            bm.AnnData(first)[:]
