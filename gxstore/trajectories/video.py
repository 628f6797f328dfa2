"""Videos of trajectories, with the score above the screen."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from gxstore.extras import import_extra
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.replay_environments import require_method

WIDTH = 320
BANNER_HEIGHT = 24
# A GIF is held in memory, so a longer trajectory is sped up to fit.
MAX_GIF_FRAMES = 1_500


def write_mp4(source: ExportSource, path: Path) -> None:
    av = import_extra("av", "video")
    frames = _render_frames(source, stride=1)
    first_frame = next(frames)
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream(
            "libx264", rate=_get_steps_per_second(source), options={"preset": "veryfast"}
        )
        stream.width = first_frame.width
        stream.height = first_frame.height
        stream.pix_fmt = "yuv420p"
        for frame in chain([first_frame], frames):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


def write_gif(source: ExportSource, path: Path) -> None:
    image = import_extra("PIL.Image", "video")
    stride = len(source.trajectory.actions) // MAX_GIF_FRAMES + 1
    frames = (frame.quantize(64, image.Quantize.FASTOCTREE) for frame in _render_frames(source, stride))
    milliseconds = max(20, round(100 / _get_steps_per_second(source)) * 10)
    next(frames).save(path, "GIF", save_all=True, append_images=frames, duration=milliseconds, loop=0)


def _get_steps_per_second(source: ExportSource) -> Fraction:
    trajectory = source.trajectory
    return Fraction(60, trajectory.frame_skip) if trajectory.is_atari else Fraction(10)


def _render_frames(source: ExportSource, stride: int) -> Iterator[Any]:
    """Yield a PIL image of the start state, of every `stride`th step, and of the last step."""
    image = import_extra("PIL.Image", "video")
    draw = import_extra("PIL.ImageDraw", "video")
    font = import_extra("PIL.ImageFont", "video").load_default(16)
    environment = source.create_environment()
    score = 0.0
    last_step = len(source.trajectory.actions)
    render = require_method(environment, "render")
    for step, (reward, _, _) in enumerate(chain([(0.0, False, False)], source.iterate_steps(environment))):
        score += reward
        if step % stride == 0 or step == last_step:
            screen = image.fromarray(render())
            height = 2 * round(WIDTH * screen.height / screen.width / 2)
            frame = image.new("RGB", (WIDTH, BANNER_HEIGHT + height))
            frame.paste(screen.resize((WIDTH, height), image.Resampling.NEAREST), (0, BANNER_HEIGHT))
            drawing = draw.Draw(frame)
            drawing.fontmode = "1"
            drawing.text((6, 3), f"score {score:,.10g}", "white", font)
            yield frame
