"""The transitions between rooms and the reward sites that rollouts have shown."""

from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from gxstore.archive.cells import Archive, ScoreLevel
from gxstore.features.ram_cells import ROOM_UNIT, compute_distance, get_inventory, is_discontinuity, split_key

# Equal rewards in one room are one site, if they are within so many bins.
SITE_RADIUS = 6
# A game has rooms once so many pairs of them have been crossed in both directions.
MIN_TWO_WAY_TRANSITIONS = 3


class RewardSite(NamedTuple):
    room: int
    position: int
    reward: int
    # The inventory bits that collecting it has ever set, and cleared.
    add_mask: int
    delete_mask: int
    # The inventories that it has been collected with.
    collected_with: list[int]

    def is_new_to(self, inventory: int) -> bool:
        """Return whether collecting it would change `inventory` in a way that has not been seen."""
        changes_inventory = self.delete_mask & inventory if self.delete_mask else self.add_mask
        return bool(changes_inventory) and inventory not in self.collected_with


class RoomGraph:
    def __init__(self, state: dict[str, Any]) -> None:
        # By (room, target room), the position from which the player leaves.
        self.exits: dict[tuple[int, int], int] = state.get("exits", {})
        # The exits that have been taken. The others are the arrival position of the opposite transition.
        self._observed = {(room, target) for room, target in state.get("observed", [])}
        self.sites = [RewardSite(*site) for site in state.get("sites", [])]
        self._site_ids: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for site_id, site in enumerate(self.sites):
            self._site_ids[site.room, site.reward].append(site_id)
        # By score level and inventory, a bit for each site that the first such node collected on its way.
        self.collected_masks = {
            (ScoreLevel(*level), inventory): int(mask, 16)
            for level, inventory, mask in state.get("collected", [])
        }
        self.has_rooms = self._has_enough_transitions()

    def state_dict(self) -> dict[str, Any]:
        return {
            "exits": self.exits,
            "observed": sorted(self._observed),
            "sites": self.sites,
            "collected": [(*key, f"{mask:x}") for key, mask in self.collected_masks.items()],
        }

    def record_collections(self, archive: Archive, path: list[int]) -> None:
        """`path` has the indices of a rollout's cells, in order of first visit."""
        keys = archive.key
        levels = archive.level
        for previous, index in pairwise(path):
            if levels[previous] != levels[index] or keys[previous] // ROOM_UNIT != keys[index] // ROOM_UNIT:
                self._record_collection(keys[previous], levels[previous], keys[index], levels[index])

    def is_new_transition(self, from_key: int, to_key: int) -> bool:
        _, room, position = split_key(from_key)
        _, target, arrival = split_key(to_key)
        return room != target and (room, target) not in self._observed and is_discontinuity(position, arrival)

    def record_transition(self, from_key: int, to_key: int) -> None:
        """The keys must be those of consecutive cells of a rollout."""
        if self.is_new_transition(from_key, to_key):
            _, room, position = split_key(from_key)
            _, target, arrival = split_key(to_key)
            self._observed.add((room, target))
            self.exits[room, target] = position
            self.exits.setdefault((target, room), arrival)
            self.has_rooms = self._has_enough_transitions()

    def find_goal_between(self, archive: Archive, previous: int, index: int) -> tuple[int, int] | None:
        """Return the room and position of a known exit or reward site between two cells."""
        _, room, _ = split_key(archive.key[previous])
        _, target, position = split_key(archive.key[index])
        if room != target:
            return (room, self.exits[room, target]) if (room, target) in self._observed else None
        site_id = self._find_site(
            room, position, round(archive.level[index].score - archive.level[previous].score)
        )
        return None if site_id is None else (room, self.sites[site_id].position)

    def retain_levels(self, levels: set[ScoreLevel]) -> None:
        self.collected_masks = {key: mask for key, mask in self.collected_masks.items() if key[0] in levels}

    def _has_enough_transitions(self) -> bool:
        two_way_count = sum((target, room) in self._observed for room, target in self._observed) // 2
        return two_way_count >= MIN_TWO_WAY_TRANSITIONS

    def _record_collection(
        self, previous_key: int, previous_level: ScoreLevel, key: int, level: ScoreLevel
    ) -> None:
        previous_inventory = get_inventory(previous_key)
        inventory, room, position = split_key(key)
        collected_mask = self.collected_masks.get((previous_level, previous_inventory), 0)
        if reward := round(level.score - previous_level.score):
            if (site_id := self._find_site(room, position, reward)) is None:
                site_id = len(self.sites)
                self._site_ids[room, reward].append(site_id)
                self.sites.append(
                    RewardSite(room, position, reward, add_mask=0, delete_mask=0, collected_with=[])
                )
            site = self.sites[site_id]
            self.sites[site_id] = site._replace(
                add_mask=site.add_mask | inventory & ~previous_inventory,
                delete_mask=site.delete_mask | previous_inventory & ~inventory,
                collected_with=sorted({*site.collected_with, previous_inventory}),
            )
            collected_mask |= 1 << site_id
        self.collected_masks.setdefault((level, inventory), collected_mask)

    def _find_site(self, room: int, position: int, reward: int) -> int | None:
        for site_id in self._site_ids.get((room, reward), ()):
            if compute_distance(self.sites[site_id].position, position) <= SITE_RADIUS:
                return site_id
        return None
