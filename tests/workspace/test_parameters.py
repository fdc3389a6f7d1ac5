"""The notebooks' parameters."""

import re
from dataclasses import replace
from pathlib import Path

import anndata
import nbformat
import numpy as np
import papermill
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import branchlab as bl
from branchlab.analysis.options import list_options
from branchlab.report.sections import SECTION_BUILDERS
from branchlab.workspace.study_parameters import read_study_parameters

ROOT = Path(__file__).parents[2]


def read_parameter_cell(path):
    (cell,) = (cell for cell in nbformat.read(path, 4).cells if "parameters" in cell.metadata.get("tags", []))
    namespace = {}
    exec(cell.source, {"np": np}, namespace)
    return namespace


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/[0-9]*.ipynb")), ids=lambda path: path.stem)
def test_notebook_defaults_equal_published_design(path):
    assert read_study_parameters(read_parameter_cell(path)).study == bl.Study()


def test_analysis_notebook_lists_every_option_with_its_default():
    values = read_parameter_cell(ROOT / "notebooks/your-data.ipynb")
    expected = {option.external_name: option.default for option in list_options()}
    assert values == expected | {name: values[name] for name in ("table", "out")}


def test_analysis_notebook_keeps_the_results_of_another_table_by_default(analysis, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bl.Report, "render_html", lambda report: report.analysis.source.name)
    defaults = read_parameter_cell(ROOT / "notebooks/your-data.ipynb")
    for out, expected in ((defaults["out"], ["b.csv", "a.csv"]), ("mine", ["a.csv"])):
        parameters = bl.workspace.read_analysis_parameters(defaults | {"out": out})
        for name in ("a.csv", "b.csv", "a.csv"):
            parameters.save_report(bl.Report(replace(analysis, source=tmp_path / name)))
        assert [path.read_text() for path in sorted(Path(out).glob("report*.html"))] == expected


def test_root_that_papermill_parsed_as_an_integer_is_an_identifier():
    assert (
        bl.workspace.read_analysis_parameters({"table": "a.csv", "out": "b", "root": 17}).options.root == "17"
    )


def test_single_cell_notebook_lists_every_parameter_with_its_default():
    values = read_parameter_cell(ROOT / "notebooks/single-cell.ipynb")
    parameters = bl.workspace.read_single_cell_parameters(values)
    assert (parameters, set(values)) == (type(parameters)(), set(type(parameters).model_fields))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"labels": "batch", "root": "stage=early"}, "batch"),
        ({"root": "stage=early"}, "stage"),
        ({"root": "time=0"}, "cell_type"),
        ({}, "cell_type"),
    ],
)
def test_single_cell_notebook_finds_the_cell_types(values, expected):
    adata = bl.make_cells(2, cells_per_segment=2, random_state=0)
    adata.obs = adata.obs.assign(stage=["early", "late"] * 3).iloc[:, ::-1]
    assert bl.workspace.read_single_cell_parameters(values).select_labels(adata) == expected


def test_single_cell_notebook_never_replaces_its_input(tmp_path):
    path = tmp_path / "annotated-cells.h5ad"
    parameters = bl.workspace.read_single_cell_parameters({"h5ad": path, "out": tmp_path})
    with pytest.raises(bl.InputError, match="There is no file"):
        parameters.load_cells()
    bl.make_cells(1, cells_per_segment=5).write_h5ad(path)
    content = path.read_bytes()
    parameters.save_cells(parameters.load_cells()[:3].copy())
    assert path.read_bytes() == content
    assert anndata.read_h5ad(tmp_path / "annotated-cells-2.h5ad").n_obs == 3


def test_single_cell_notebook_replaces_only_the_results_of_the_same_file(tmp_path, caplog):
    adata = bl.make_cells(1, cells_per_segment=5)
    for name, cell_count in (("a.h5ad", 1), ("b.h5ad", 2), (None, 3), ("b.h5ad", 4), ("a.h5ad", 5)):
        parameters = bl.workspace.read_single_cell_parameters({"h5ad": name, "out": tmp_path})
        parameters.save_cells(adata[:cell_count].copy(), Figure((cell_count, 1), dpi=10))
    for suffix, expected_count in (("", 5), ("-2", 4), ("-3", 3)):
        assert anndata.read_h5ad(tmp_path / f"annotated-cells{suffix}.h5ad").n_obs == expected_count
        height, width, _ = imread(tmp_path / f"trajectory{suffix}.png").shape
        assert round(width / height) == expected_count
    assert len(list(tmp_path.glob("[!.]*"))) == 9
    assert "made from another input. Wrote annotated-cells-2.h5ad" in caplog.text


def test_missing_input_names_prerequisite_notebook(tmp_path):
    with pytest.raises(bl.InputError, match="Run the notebook 1-data first"):
        read_study_parameters({"workspace": tmp_path}, "datasets").load_datasets()
    with pytest.raises(bl.InputError, match=r"no results.*2-sweeps first"):
        read_study_parameters({"workspace": tmp_path}, "results").load_results()


def test_explicit_values_override_stored_design_and_mismatch_is_named(tmp_path):
    def read_parameters(inherit, **values):
        return read_study_parameters({"workspace": tmp_path, **values}, inherit)

    read_parameters(None, lengths=[5, 42], noise_ratios=0.2, repeats=1).write_datasets()
    assert read_parameters("datasets", lengths=42).load_datasets()["branch_length"].tolist() == [42]
    with pytest.raises(bl.InputError, match=r"lengths is \[7\] here, but \[5, 42\] in the store"):
        read_parameters("datasets", lengths=7).load_datasets()

    for size in (4, 6):
        parameters = read_parameters("datasets", algorithms="HDBSCAN*, Ward", min_cluster_sizes=size)
        parameters.study.run(parameters.data_directory, n_jobs=1)
    for values, expected_size in (
        ({}, 6),
        ({"algorithms": "HDBSCAN*, Ward"}, 6),
        ({"min_cluster_sizes": 4}, 4),
    ):
        results = read_parameters("results", **values).load_results()
        assert (len(results), set(results["min_cluster_size"].dropna())) == (6, {expected_size})
    with pytest.raises(
        bl.InputError, match=r"seed is 1 here, but 0.*min_cluster_size is \[8\] here, but \[6\]"
    ):
        read_parameters("results", seed=1, min_cluster_sizes=8).load_results()

    read_parameters(None, lengths=[5, 42], noise_ratios=0.2, repeats=2).write_datasets()
    assert "repeats is 1 here, but 2" in read_parameters("results").describe_design()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_imports_no_internal_module(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert set(re.findall(r"(?m)^(?:from|import) (branchlab\S*)", code)) == {"branchlab"}


def test_misspelt_papermill_parameter_is_rejected():
    notebook = papermill.execute_notebook(
        ROOT / "notebooks/1-data.ipynb", None, {"sead": 1}, prepare_only=True
    )
    history = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    with pytest.raises(bl.InputError, match="Did you mean 'seed'"):
        read_study_parameters({"In": history})


def test_analysis_notebook_shows_every_report_section():
    code = "\n".join(cell.source for cell in nbformat.read(ROOT / "notebooks/your-data.ipynb", 4).cells)
    assert set(re.findall(r'report\["(\w+)"\]', code)) == set(SECTION_BUILDERS)


def test_table_of_a_family_is_relative_to_workspace(tmp_path):
    values = {"families": {"a": {"table": "data/a.csv", "labels": "y"}}, "workspace": tmp_path}
    assert read_study_parameters(values).study.families["a"].table == str(tmp_path / "data/a.csv")


def test_algorithms_of_missing_extras_are_skipped(monkeypatch):
    monkeypatch.setattr("branchlab.workspace.study_parameters.find_spec", lambda _: None)
    parameters = read_study_parameters({"algorithms": "Ward, PLSCAN, fast_hdbscan"})
    assert list(parameters.study.algorithms) == ["Ward"]
