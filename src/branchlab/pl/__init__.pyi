from .embedding import plot_branches as plot_branches
from .tree import plot_phase as plot_phase
from .tree import plot_tree as plot_tree
from .trends import plot_trends as plot_trends
