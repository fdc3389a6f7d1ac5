"""The options of ``analyze``.

This model is their only declaration. The function's signature and docstring, the command's flags, and the
parameters that the notebook accepts are all derived from it.
"""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, cast

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from branchlab._utils.config import ConfigModel, Integer, Number
from branchlab._utils.validation import check_alpha, check_choice

SCALINGS = ("auto", "raw", "standard", "counts")
METRICS = ("euclidean", "cosine")  # Importing them from the finder would load scikit-learn for `--help`.


def _convert_column_names(value: Any) -> str | list[str]:
    return list(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)


def _convert_missing_codes(value: Any) -> list:
    """Convert ``-999``, ``"-999,9999"`` or a sequence to a list. ``"none"`` is the empty list."""
    if isinstance(value, str):
        return (
            [] if value.lower() == "none" else [part.strip() for part in value.strip("[]").split(",") if part]
        )
    return list(value) if isinstance(value, Iterable) else [value]


def _convert_root(value: Any) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | Integral) or value == "":
        description = repr(value) if isinstance(value, str | Real) else type(value).__name__
        raise ValueError(f"root must be a row's identifier or COLUMN=VALUE, got {description}.")
    return value if isinstance(value, str) else int(value)


def _convert_tips(value: Any) -> Any:
    """Keep text, which only the table's values can split at the right commas, and copy a collection."""
    if isinstance(value, str | Mapping):
        return value if isinstance(value, str) else dict(value)
    return list(value) if isinstance(value, Iterable) else [value]


def _declare_option(
    default: Any,
    type_name: str,
    metavar: str,
    description: str,
    *,
    is_read_option: bool = False,
    **field: Any,
) -> Any:
    """Declare a field with its numpydoc type and its flag's metavar. A read option goes to ``read_table``."""
    extra: dict[str, Any] = {"type_name": type_name, "metavar": metavar, "is_read_option": is_read_option}
    return Field(default, description=description, json_schema_extra=extra, **field)


_declare_read_option = partial(_declare_option, None, is_read_option=True)
_ColumnNames = Annotated[str | list[str], BeforeValidator(_convert_column_names)]
_ColumnName = Annotated[str, BeforeValidator(str)]
_Root = Annotated[str | int, BeforeValidator(_convert_root)]
_Tips = Annotated[str | list | dict, BeforeValidator(_convert_tips)]
_MissingCodes = Annotated[list[Number], BeforeValidator(_convert_missing_codes)]
_Scaling = Annotated[str, AfterValidator(lambda value: check_choice(value, "scaling", SCALINGS))]
_Metric = Annotated[str, AfterValidator(lambda value: check_choice(value, "metric", METRICS))]


class AnalysisOptions(ConfigModel):
    """How to read and analyse a table. An alias is the option's name in the command and the notebook."""

    # papermill parses a sheet named 7 as an integer.
    model_config = ConfigDict(coerce_numbers_to_str=True, populate_by_name=True)

    columns: _ColumnNames | None = _declare_option(
        None, "str or list of str", "A,B", "The features, such as age,PC1:PC20. By default, all measurements."
    )
    labels: _ColumnName | None = _declare_option(
        None, "str", "COLUMN", "A column of known labels to compare with. It never affects the result."
    )
    clusters: _ColumnName | None = _declare_option(
        None, "str", "COLUMN", "A column of given clusters, to search for branches and to test the splits of."
    )
    root: _Root | None = _declare_option(
        None,
        "str or int",
        "ID|COLUMN=VALUE",
        "The start of a trajectory: a row's identifier, or all rows with a value.",
    )
    tips: _Tips | None = _declare_option(
        None,
        "str, list or dict",
        "A,B",
        "The ends of the lineages: values of the root's column, or any form of root.",
    )
    cyclic: bool | None = _declare_option(
        None, "bool", "", "Whether the rows lie on a cycle. Each then gets a phase, from the root."
    )
    ids: _ColumnNames | None = _declare_option(
        None,
        "str or list of str",
        "A,B",
        "Further columns to copy to the output and exclude from the features.",
    )
    missing: _MissingCodes | None = _declare_option(
        None,
        'list of float or "none"',
        "CODES|none",
        "Values that mark missing data, such as -999. With none, every value is a number.",
    )
    transpose: bool | None = _declare_option(
        None,
        "bool",
        "",
        "Whether the observations are in columns. By default, a table that seems so is refused.",
    )
    scaling: _Scaling = _declare_option(
        "auto",
        "str",
        "|".join(SCALINGS),
        "The scaling: raw, standard, counts (equal row totals, then logarithms), or auto to choose from the data.",
    )
    metric: _Metric = _declare_option(
        "euclidean", "str", "|".join(METRICS), "The distance. With cosine, the scaling auto means raw."
    )
    alpha: Annotated[Number, AfterValidator(check_alpha)] = _declare_option(
        0.05, "float", "LEVEL", "The significance level of a branch, at most 0.5."
    )
    n_branches: Integer | None = _declare_option(
        None, "int", "N", "Split into this many branches, regardless of the evidence."
    )
    random_state: Integer = _declare_option(
        0, "int", "N", "The seed of all random samples.", alias="seed", ge=0, lt=2**32
    )
    layer: str | None = _declare_option(
        None,
        "str",
        "NAME",
        "An AnnData's genes for markers and trends: X, raw or a layer. By default raw, or else X.",
    )
    basis: str | None = _declare_option(
        None, "str", "KEY", "An AnnData's embedding to draw on, such as umap."
    )
    sheet: str | None = _declare_read_option("str", "NAME", "The sheet of a workbook.")
    embedding: str | None = _declare_read_option(
        "str", "KEY", "The key in an AnnData's obsm to analyse, or X. By default, X_pca."
    )
    header: bool | None = _declare_read_option(
        "bool", "", "Whether the first row holds names. Detected by default."
    )
    separator: str | None = _declare_read_option(
        "str", "CHARACTER", "One character, tab or space. Detected by default."
    )
    decimal: str | None = _declare_read_option("str", ".|,", "The decimal mark, if 1.234 is ambiguous.")
    encoding: str | None = _declare_read_option(
        "str", "NAME", "The encoding, if not UTF-8, UTF-16 or Windows-1252."
    )

    def get_read_options(self) -> dict[str, Any]:
        """Return the options for ``read_table`` that are set."""
        names = {option.name for option in list_options() if option.is_read_option}
        return self.model_dump(include=names, exclude_none=True)


class OptionInfo(NamedTuple):
    """The declaration of one option. ``external_name`` is its name in the command and the notebook."""

    name: str
    external_name: str
    annotation: Any
    default: Any
    description: str | None
    type_name: str
    metavar: str
    is_read_option: bool


def list_options() -> list[OptionInfo]:
    """List the fields of ``AnalysisOptions`` in order."""
    return [
        OptionInfo(
            name,
            field.alias or name,
            field.annotation,
            field.default,
            field.description,
            **cast(dict, field.json_schema_extra),
        )
        for name, field in AnalysisOptions.model_fields.items()
    ]


def document_options(function: Any) -> None:
    """Expand ``**options`` in the signature of ``function``, and ``{options}`` in its docstring."""
    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    entries = []
    for option in list_options():
        parameters.append(
            inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        )
        default = "optional" if option.default is None else f"default {option.default!r}"
        entries.append(f"{option.name} : {option.type_name}, {default}\n    {option.description}")
    function.__signature__ = signature.replace(parameters=parameters)
    function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(entries)) + "\n"
