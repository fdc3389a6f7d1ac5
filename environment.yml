# micromamba create -f environment.yml && micromamba activate branchlab
name: branchlab
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - anndata
  - hdbscan>=0.8.44,<0.9
  - ipywidgets
  - joblib
  - jupyterlab
  - matplotlib-base
  - nbval
  - numba
  - numpy
  - pandas
  - papermill
  - pip
  - pyarrow
  - pydantic
  - scikit-learn>=1.6,<1.10
  - scipy
  - seaborn-base
  - threadpoolctl
  - tqdm
  - typer
  - pip:
      - pyflasc>=0.1.4,<0.2 # not the distribution named flasc, which is unrelated
      - scikit-network
      - --editable .
