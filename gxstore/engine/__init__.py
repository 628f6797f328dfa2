"""The parts that all algorithms share: their interface, their settings and the driver that runs them."""
