from .branches import find_branches as find_branches
from .trajectory import infer_trajectory as infer_trajectory
from .trends import rank_genes as rank_genes
