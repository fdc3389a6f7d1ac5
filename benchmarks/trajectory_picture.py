"""Draw the steps of a trajectory for the manual: ``python benchmarks/trajectory_picture.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import branchlab as bl

OUTPUT_PATH = Path(__file__).parents[1] / "images" / "trajectory_steps.png"


def main() -> None:
    X, arms = bl.make_tree(n_forks=2, points_per_arm=150, random_state=1)
    root = np.linalg.norm(X, axis=1) < 3
    trajectory = bl.BranchFinder().fit(X).infer_trajectory(root & (arms == 0))
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
    fate_colors = trajectory.fate_probabilities.to_numpy() @ plt.colormaps["tab10"](trajectory.lineages.index)
    points = axes[0].scatter(*X.T, c=trajectory.pseudotime, s=8)
    figure.colorbar(points, label="pseudotime", shrink=0.7)
    axes[1].scatter(*X.T, color="lightgrey", s=8)
    axes[2].scatter(*X.T, color=fate_colors.clip(0, 1), s=8)
    for line in trajectory.lines:
        axes[1].plot(*line.T, color="black")
    for lineage in trajectory.lineages.itertuples():
        axes[1].scatter(
            *X[lineage.tip], s=80, zorder=3, label=f"tip {lineage.name}, support {lineage.support:.0%}"
        )
    axes[1].legend(frameon=False, fontsize="small")
    for ax, title in zip(
        axes, ["Distance from the root (star)", "Segments and tips", "Fate probabilities"], strict=True
    ):
        ax.scatter(*X[trajectory.root], marker="*", s=200, color="white", edgecolor="black", zorder=3)
        ax.set(title=title, aspect="equal")
        ax.set_axis_off()
    figure.savefig(OUTPUT_PATH, dpi=110)


if __name__ == "__main__":
    main()
