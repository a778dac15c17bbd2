"""The bundled Musk data, one reader per file format, and a synthetic generator."""

from milcore.datasets.dataset import Dataset
from milcore.datasets.load import load_dataset
from milcore.datasets.synthetic import make_bags

__all__ = ["Dataset", "load_dataset", "make_bags"]
