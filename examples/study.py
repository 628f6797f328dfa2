"""A sweep, its statistics and its report, from Python. Needs the report extra."""

import gxstore

grid = {"game": "Taxi-v4", "preset": "thesis", "repeat_probability": [0, 0.95], "seeds": 5, "frames": "5k"}
gxstore.sweep(grid, out="runs/study", resume=True)
for row in gxstore.compare("runs/study", by="repeat_probability").table.to_pylist():
    print(row)
print("Wrote", gxstore.report("runs/study", out="runs/study.html", overwrite=True))
