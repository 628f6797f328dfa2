"""Novelty tables: the minimum depth at which each atom, or set of atoms, was true in a lookahead."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxstore.features.atoms import AtomExtractor

MAX_DEPTH = 2**16 - 2


class AtomTable:
    """Width 1, for integer atoms. An entry is MAX_DEPTH + 1 - the minimum depth, so 0 means unseen."""

    def __init__(self, atom_count: int) -> None:
        self._inverted_depths = np.zeros(atom_count, np.uint16)

    def is_novel(self, atoms: NDArray[Any], depth: int) -> bool:
        return bool(self._inverted_depths.take(atoms).min() <= MAX_DEPTH - min(depth, MAX_DEPTH))

    def insert(self, atoms: NDArray[Any], depth: int) -> bool:
        inverted_depth = MAX_DEPTH + 1 - min(depth, MAX_DEPTH)
        novel_atoms = atoms[self._inverted_depths.take(atoms) < inverted_depth]
        self._inverted_depths[novel_atoms] = inverted_depth
        return len(novel_atoms) > 0


class SetTable:
    """Any width and atoms. Each atom has a bit mask of states. A set is novel if its masks share no bit."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._mask_by_atom: defaultdict[Hashable, int] = defaultdict(int)
        self._mask_by_depth: defaultdict[int, int] = defaultdict(int)
        self._next_bit = 1

    def is_novel(self, atoms: Iterable[Hashable], depth: int) -> bool:
        depth_mask = reduce(or_, (mask for level, mask in self._mask_by_depth.items() if level <= depth), 0)
        # Most atoms are constant or correlated, so there are few distinct masks to combine.
        masks = {self._mask_by_atom.get(atom, 0) & depth_mask for atom in atoms}
        mask_sets = combinations(masks, min(self._width, len(masks)) or 1)
        return 0 in masks or not all(reduce(and_, mask_set) for mask_set in mask_sets)

    def insert(self, atoms: Iterable[Hashable], depth: int) -> bool:
        if is_novel := self.is_novel(atoms, depth):
            for atom in atoms:
                self._mask_by_atom[atom] |= self._next_bit
            self._mask_by_depth[depth] |= self._next_bit
            self._next_bit <<= 1
        return is_novel


class NoveltyTable:
    """A table of nodes' features. Without `extractor` all are novel; without `by_depth` each depth is 0."""

    def __init__(self, extractor: AtomExtractor | None, width: int, by_depth: bool) -> None:
        self._by_depth = by_depth and extractor is not None
        self._table: Any = None
        if not extractor:
            return
        self._get_atoms = extractor.get_atoms
        if extractor.atom_count and width == 1:
            self._table = AtomTable(extractor.atom_count)
            return
        self._table = SetTable(width)
        if extractor.atom_count:
            self._get_atoms = lambda features: extractor.get_atoms(features).tolist()

    def insert(self, features: Any, depth: int) -> bool:
        """Record `features` at `depth`, and return whether they were novel."""
        return not self._table or self._table.insert(self._get_atoms(features), depth * self._by_depth)

    def is_still_novel(self, features: Any, depth: int) -> bool:
        """Return whether `features`, which were novel at `depth`, have not been seen at a lower depth."""
        return not self._by_depth or self._table.is_novel(self._get_atoms(features), depth - 1)
