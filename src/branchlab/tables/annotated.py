"""Access the elements of an AnnData or an ``.h5ad`` file, and load only those that are requested."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from branchlab._utils.formatting import format_list, format_unknown_name
from branchlab.errors import ParameterError, TableError
from branchlab.tables.arrays import convert_array
from branchlab.tables.limits import check_shape
from branchlab.tables.loaded import LoadedTable
from branchlab.tables.names import deduplicate_names, resolve_names
from branchlab.tables.read_errors import translate_read_errors

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def import_anndata() -> ModuleType:
    """Import the optional dependency ``anndata``, or raise ``TableError`` with the command that installs it."""
    try:
        import anndata
    except ImportError:
        raise TableError("AnnData and .h5ad need anndata: pip install 'branchlab[h5ad]'.") from None
    return anndata


def is_anndata(value: Any) -> bool:
    """Return True if ``value`` is an AnnData, without importing anndata."""
    return not isinstance(value, pd.DataFrame) and hasattr(value, "obsm") and hasattr(value, "layers")


class AnnotatedMatrix:
    """The ``obs``, ``obsm`` and expression matrices of an AnnData, in memory or on disk.

    ``elements`` has the layout of an ``.h5ad`` file. A *layer* is ``"X"``, ``"raw"`` or a key of ``layers``.
    """

    def __init__(self, elements: Mapping[str, Any]) -> None:
        self._elements = elements
        self._embeddings = dict(elements.get("obsm", {}))
        owners = {"X": elements, "raw": elements.get("raw")}
        # anndata stores a missing `raw` as a null dataset, which has no keys.
        self._layers = {
            name: (owner["X"], owner["var"])
            for name, owner in owners.items()
            if isinstance(owner, Mapping) and owner.get("X") is not None
        }
        for name, layer in elements.get("layers", {}).items():
            if name is not None:  # from version 0.13, anndata also lists X as layers[None]
                self._layers.setdefault(name, (layer, elements["var"]))

    @classmethod
    def from_anndata(cls, adata: Any) -> "AnnotatedMatrix":
        """Wrap an AnnData without copying it."""
        raw = None if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var}
        names = ("obs", "var", "obsm", "layers", "X")
        return cls({name: getattr(adata, name) for name in names} | {"raw": raw})

    @cached_property
    def obs(self) -> pd.DataFrame:
        return _read_element(self._elements["obs"])

    def select_embedding(self, requested: str | None) -> str:
        """Return the key in ``obsm``, or ``"X"``. The default is ``X_pca``, or else the only embedding."""
        embeddings = [key for key in self._embeddings if not self._is_result(key)]
        choices = embeddings + ["X"] * ("X" in self._layers)
        if requested or not choices:
            return _resolve_key(requested or "X", [*self._embeddings, *{"X"} & {*choices}], "embedding")
        if "X_pca" in embeddings or len(embeddings) < 2:
            return "X_pca" if "X_pca" in embeddings else choices[0]
        raise TableError(f"There is no X_pca. Set `embedding` to one of: {format_list(choices)}.")

    def select_layer(self, requested: str | None) -> str | None:
        """Validate a layer's name. The default is ``raw`` if it exists, as in scanpy, or else ``X``, or None."""
        if requested is None:
            return next(
                (name for name in ("raw", "X") if name in self._layers and self.count_genes(name)), None
            )
        return _resolve_key(requested, list(self._layers), "layer")

    def read_embedding(self, key: str, kind: str = "embedding") -> Any:
        """Read ``obsm[key]`` or ``obsm["X_" + key]``. ``kind`` names the argument in an error."""
        return _read_element(self._embeddings[_resolve_key(key, list(self._embeddings), kind)])

    def has_layer(self, name: str | None) -> bool:
        return name in self._layers

    def count_genes(self, layer: str) -> int:
        return _get_shape(self._get_layer(layer)[0])[1]

    def is_sparse(self, layer: str) -> bool:
        element = self._get_layer(layer)[0]
        chunk = getattr(element, "_meta", element)  # a Dask array has an empty chunk as `_meta`
        return isinstance(chunk, Mapping) or hasattr(chunk, "format")

    def read_gene_names(self, layer: str) -> list[str]:
        return deduplicate_names(_read_element(self._get_layer(layer)[1]).index)

    def read_layer(self, layer: str, rows: np.ndarray | slice = slice(None)) -> Matrix:
        """Read the ascending ``rows`` of a layer. A sparse matrix stays sparse."""
        element = self._get_layer(layer)[0]
        if isinstance(element, Mapping) and not sparse.issparse(element):
            element = import_anndata().io.sparse_dataset(element)
        values = _read_element((sparse.csr_array(element) if sparse.issparse(element) else element)[rows])
        return sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)

    def read_frame(self, embedding: str | None) -> LoadedTable:
        """Join ``obs`` with the columns of one embedding, or of ``X``."""
        name = self.select_embedding(embedding)
        is_embedding = name in self._embeddings
        if len(shape := _get_shape(self._embeddings[name] if is_embedding else self._layers[name][0])) == 2:
            check_shape(*shape)
        points = self.read_embedding(name) if is_embedding else self.read_layer(name)
        if not isinstance(points, pd.DataFrame):
            points = convert_array(
                points.toarray() if hasattr(points, "toarray") else points, name.removeprefix("X_")
            )
        if not is_embedding:
            points.columns = self.read_gene_names(name)
        note = f"Read the {'embedding' if is_embedding else 'matrix'} {name}."
        return LoadedTable(self.join_obs(points), [note])

    def join_obs(self, points: pd.DataFrame) -> pd.DataFrame:
        """Return ``obs`` followed by the columns of ``points``."""
        points = points.set_axis(deduplicate_names(points.columns, excluded_names=self.obs.columns), axis=1)
        # The categorical dtype keeps numeric annotations, such as n_genes, from becoming features.
        frame = pd.concat(
            [self.obs.astype("category").reset_index(drop=True), points.reset_index(drop=True)], axis=1
        )
        frame.index = self.obs.index
        return frame

    def _is_result(self, key: str) -> bool:
        """Return True if ``tl`` wrote ``obsm[key]``, in which case ``obs`` has a result with the same prefix."""
        prefix = key.rpartition("_")[0]
        return f"{prefix}_probability" in self.obs or f"{prefix}_pseudotime_low" in self.obs

    def _get_layer(self, layer: str) -> tuple[Any, Any]:
        """Return the matrix of a layer and its ``var``, without reading them."""
        return self._layers[_resolve_key(layer, list(self._layers), "layer")]


@contextmanager
def open_h5ad(path: Path) -> Iterator[AnnotatedMatrix]:
    """Open an ``.h5ad`` file without loading its matrices."""
    anndata = import_anndata()
    import h5py

    with (
        translate_read_errors("h5ad", b"\x89HDF", path),
        h5py.File(path) as file,
        warnings.catch_warnings(action="ignore"),
    ):
        # Only read_h5ad reads the layout from before anndata 0.7.
        is_legacy = isinstance(file["obs"], h5py.Dataset)
        yield AnnotatedMatrix.from_anndata(anndata.read_h5ad(path)) if is_legacy else AnnotatedMatrix(file)


def _read_element(element: Any) -> Any:
    """Load an element of a file or a Dask array into memory. Return any other element unchanged."""
    package = type(element).__module__.partition(".")[0]
    if package == "dask":
        return element.compute()
    return import_anndata().io.read_elem(element) if package == "h5py" else element


def _get_shape(element: Any) -> tuple[int, ...]:
    return tuple(map(int, element.shape if hasattr(element, "shape") else element.attrs.get("shape", ())))


def _resolve_key(requested: str, keys: list[str], kind: str) -> str:
    if not keys:
        source = "X, raw or layers" if kind == "layer" else "obsm"
        raise TableError(f"Unknown {kind} {requested!r}. The AnnData has no {source}.")
    is_abbreviated = requested not in keys and f"X_{requested}" in keys
    matches = resolve_names([f"X_{requested}" if is_abbreviated else requested], keys, kind)
    if len(matches) != 1:
        raise ParameterError(format_unknown_name(requested, keys, kind))
    return matches[0]
