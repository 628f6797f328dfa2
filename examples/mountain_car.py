"""A Gymnasium environment with a cell function.

Run this file, or:

    gxstore run MountainCar-v0 --cell-function examples/mountain_car.py:coarse --frames 100k
"""

import gxstore


def coarse(observation):
    position, velocity = observation
    return int(position * 20), int(velocity * 200)


if __name__ == "__main__":
    run = gxstore.run("MountainCar-v0", cell_function=coarse, frames="100k")
    print(f"Reached the flag in {len(run.best(finished=True).actions)} steps")
