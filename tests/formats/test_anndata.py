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
    with pytest.raises(bm.SchemaError, match=r"b.h5ad: column 'X' .*\(31,\).*a.h5ad"):
        bm.AnnData([first, second])[:]
    data.X = data.X.tocsc()
    data.write_h5ad(second)
    with pytest.raises(bm.UnsupportedError, match=r"b.h5ad.*CSC.*tocsr\(\)"):
        bm.AnnData(second)
    for index in (30, -1):
        with h5py.File(first, "a") as file:
            file["X/indices"][3] = index
        with pytest.raises(bm.CorruptDataError, match=f"a.h5ad.*{index}"):
            bm.AnnData(first)[:]


def test_genes_in_another_order_are_refused_wherever_cells_meet(tmp_path):
    for name, step in {"a": 1, "b": -1}.items():
        data = cells(0)
        data.raw = data
        data.var_names = data.var_names[::step]
        data.write_h5ad(tmp_path / f"{name}.h5ad")
    apart = {path.name: bm.AnnData(path, "X") for path in sorted(tmp_path.iterdir())}
    assert apart["b.h5ad"].select({"x": "X"}).subset([0]).genes[0] == "gene 29"
    for join in (
        lambda: bm.AnnData(tmp_path / "*.h5ad", ["X", "raw/X"]),
        lambda: bm.concat(apart.values()),
        lambda: bm.Mix(apart, [1, 1]),
        lambda: bm.Pools(apart),
    ):
        with pytest.raises(bm.SchemaError, match="'X' has 30 genes with .'gene 29'. at number 0"):
            next(iter(bm.Loader(join(), 2)))
    assert len(bm.AnnData(tmp_path / "*.h5ad", "raw/X")) == 2 * len(data)
    assert len(bm.Pools(apart, align=False)) == 2


def test_a_missing_integer_is_read_only_beside_its_mask(tmp_path):
    obs = pd.DataFrame(
        {"age": pd.array([30, None], "Int64"), "n": pd.array([1, 2], "Int64")}, [*"ab"]
    )
    anndata.AnnData(np.ones((2, 1)), obs).write_h5ad(path := tmp_path / "a.h5ad")
    assert bm.AnnData(path, "obs/n")[:]["obs/n"].tolist() == [1, 2]
    assert bm.AnnData(path, ["obs/age", "obs/age/mask"])[1] == {"obs/age": 0, "obs/age/mask": True}
    with pytest.raises(bm.SchemaError, match="row 1.*obs/age/mask"):
        bm.AnnData(path, "obs/age")[:]


def test_categories_of_files_from_before_version_0_7_are_numbered_alike(tmp_path):
    for name, kinds in {"a": [b"B", b"T"], "b": [b"T", b"NK"]}.items():
        with h5py.File(tmp_path / f"{name}.h5ad", "w") as file:
            file["X"], file["var"] = np.ones((2, 1), "f4"), np.array([(b"g",)], [("index", "S1")])
            file["obs"] = np.array([(b"x", 0), (b"y", 1)], [("index", "S1"), ("kind", "i1")])
            file["uns/kind_categories"] = np.array(kinds)
    source = bm.AnnData(tmp_path / "*.h5ad", "obs/kind")
    names = source.categories["obs/kind"]
    assert [names[code] for code in source[:]["obs/kind"]] == ["B", "T", "T", "NK"]
