"""A selector with state: it returns to recently discovered cells, and otherwise defers to the preset.

gxstore run ms_pacman --components examples/components/selector.py:RecentDiscoveries --set recent_count=20
"""

from gxstore.explore import ComponentConfig, RolloutRequest, Selector, sample_item


class RecentDiscoveries(Selector):
    name = "recent-discoveries"
    version = 1

    class Config(ComponentConfig):
        recent_probability: float = 0.3
        recent_count: int = 50

    def initialize(self):
        self.recent_indices = []

    def on_cell_discovered(self, event):
        if event.cell_kind == "state":
            self.recent_indices.append(self.archive.get_index(event.cell))
            del self.recent_indices[: -self.config.recent_count]

    def on_archive_rebuilt(self, event):
        self.recent_indices = []

    def state_dict(self):
        return {"recent_indices": self.recent_indices}

    def load_state_dict(self, state):
        self.recent_indices = state["recent_indices"]

    def select(self, random):
        if self.recent_indices and random() < self.config.recent_probability:
            return RolloutRequest(sample_item(self.recent_indices, random))
        return None
