"""Distances between clouds, unscaled. docs/evaluation.md gives their exact definitions.

Each takes two clouds [N, 3] and [M, 3], or two batches [B, N, 3] and [B, M, 3]. Arrays give a float, or an
array [B]. If either is a tensor, the answer is a tensor [] or [B] on its device.
"""

from pcdreamer.metrics.distances import chamfer_l1, chamfer_l2, dcd, f_score
from pcdreamer.metrics.normals import normal_consistency
from pcdreamer.metrics.transport import emd

__all__ = ["chamfer_l1", "chamfer_l2", "dcd", "emd", "f_score", "normal_consistency"]
