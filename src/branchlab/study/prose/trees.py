"""Describe the scores of a study's trees in sentences, for any parameters."""

import pandas as pd

from branchlab.study.summary import compute_purity_by_condition

_SCORE_PHRASES = {
    "purity": "purity",
    "ari": "ARI",
    "dasgupta": "Dasgupta's cost",
    "divergence": "The divergence",
}


# The minimum mean rank correlation for agreement, and for loose agreement.
MIN_AGREEMENT = 0.7


MIN_LOOSE_AGREEMENT = 0.3


def describe_purity(scores: pd.DataFrame) -> str:
    """Describe which tree has the highest mean purity, and under which conditions."""
    means = scores.groupby("tree")["purity"].mean().sort_values(ascending=False)
    winners = compute_purity_by_condition(scores).idxmax(axis=1).rename("tree").reset_index()
    lines = ["Mean purity: " + ", ".join(f"{name} {mean:.2f}" for name, mean in means.items()) + "."]
    for name, count in winners["tree"].value_counts().items():
        noise = winners.loc[winners["tree"] == name, "noise_ratio"]
        noise_range = f"{noise.min():.2g}" + (f" to {noise.max():.2g}" if noise.nunique() > 1 else "")
        lines.append(
            f"{name} has the purest tree in {count} of {len(winners)} cells, at noise {noise_range}."
        )
    return "\n".join(lines)


def describe_agreement(scores: pd.DataFrame, agreement: pd.DataFrame) -> str:
    """State whether the label-free scores rank the trees as the supervised scores do."""
    rho = agreement["rho"].dropna()
    if rho.empty:
        return "The scores tie all the trees, so there are no rankings to compare."
    if (rho >= MIN_AGREEMENT).all():
        lines = ["Yes: on these datasets the label-free scores rank the trees much as purity and ARI do."]
    elif (rho < MIN_LOOSE_AGREEMENT).all():
        lines = ["No: on these datasets the label-free scores do not rank the trees as purity and ARI do."]
    else:
        lines = ["Not reliably: on these datasets the label-free scores cannot stand in for purity and ARI."]
    means = scores.groupby("tree")[list(_SCORE_PHRASES)].mean()
    best = means.assign(dasgupta=-means["dasgupta"]).idxmax()
    lines.append(
        f"On average the best tree is {best['purity']} by purity, {best['ari']} by ARI, {best['dasgupta']} by "
        f"Dasgupta's cost and {best['divergence']} by the divergence."
    )
    return "\n".join(lines)


def describe_correlations(agreement: pd.DataFrame, reference: str) -> str:
    """Describe the rank correlation of each label-free score with ``reference``, "purity" or "ari"."""
    return "\n".join(
        f"{_SCORE_PHRASES[row.score]} {_describe_correlation(row.rho)} {_SCORE_PHRASES[reference]} (rank correlation "
        f"{row.rho:.2f}), and picks the same best tree in {row.same_best:.0%} of the datasets."
        for row in agreement[agreement["reference"] == reference].dropna(subset="rho").itertuples()
    )


def _describe_correlation(rho: float) -> str:
    if rho >= MIN_LOOSE_AGREEMENT:
        return "agrees with" if rho >= MIN_AGREEMENT else "agrees only loosely with"
    return "says little about" if rho > -MIN_LOOSE_AGREEMENT else "runs against"
