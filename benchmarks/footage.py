"""Footage that FFmpeg makes from the reference scenes. It is kept in runs/bench."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.reference import CHECKOUT, DATA, SCENES, scene, videos

MADE = CHECKOUT / "runs/bench"
TO_1080P = "scale=1920:1080:force_original_aspect_ratio=increase,crop=1920:1080,setsar=1"
COPIES = {"": "null", "-mirrored": "hflip", "-reversed": "reverse"}
BUSY_S = 112
X264 = ("-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p")


def ffmpeg(path, *arguments):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", *map(str, arguments), "-f", "mp4", partial], check=True
        )
        partial.replace(path)
    return path


def footage_1080p():
    """40 s from each of the scenes' four cameras, enlarged to fill the picture."""
    for video in (video for name in SCENES for video in videos(scene(name))):
        ffmpeg(
            MADE / "1080p" / video.name, "-ss", 30, "-t", 40, "-i", video, "-vf", f"{TO_1080P},fps=25", *X264
        )
    return MADE / "1080p"


def as_camera(video, path, height, fps, *options, filters="null"):
    """As a camera would send it: 16:9, about 0.15 bits a pixel, no B-frames, a keyframe every 2 s."""
    width = height * 16 // 9
    picture = "-vf", f"{filters},scale={width}:{height},setsar=1,fps={fps}"
    coding = "-b:v", round(0.15 * width * height * fps), "-bf", 0, "-g", 2 * fps, "-sc_threshold", 0
    return ffmpeg(path, "-i", video, *picture, *X264, *coding, *options)


def footage_busy_720p():
    return as_camera(videos(scene("pets-two"))[0], MADE / "busy-720p/busy.mp4", 720, 15, "-t", BUSY_S)


def rotated(video, start_s, path):
    """From a keyframe to the end, and then the part before it."""
    return ffmpeg(path, "-stream_loop", 1, "-i", video, "-ss", start_s, "-t", BUSY_S, "-c", "copy")


def footage_mall():
    """The first 600 pictures, at two a second."""
    pictures = Path(os.environ.get("MALL_FRAMES", DATA / "mall"))
    if not (MADE / "mall/mall.mp4").exists() and not pictures.is_dir():
        sys.exit(f"There is no {pictures}. Set MALL_FRAMES to the folder of the Mall dataset's pictures.")
    source = "-framerate", 2, "-i", pictures / "seq_%06d.jpg", "-frames:v", 600
    return ffmpeg(MADE / "mall/mall.mp4", *source, *X264).parent


def footage_crowd():
    """About 25 people at 25 frames a second: four busy half-minutes of terrace, side by side."""
    views = [(video, start_s) for start_s in (55, 88) for video in videos(scene("terrace"))]
    inputs = [word for video, start_s in views for word in ("-ss", start_s, "-t", 30, "-i", video)]
    return ffmpeg(MADE / "crowd/crowd.mp4", *inputs, "-filter_complex", "xstack=grid=2x2", *X264).parent


def repeated(video, times, path):
    return ffmpeg(path, "-stream_loop", times - 1, "-i", video, "-c", "copy")


def footage_still(b_frames):
    """Two minutes of one moment from each terrace camera, people included, with a sensor's noise."""
    folder = MADE / f"still-{b_frames}"
    frozen = f"trim=end_frame=1,{TO_1080P},loop=99:1,setpts=N/25/TB,noise=c0s=4:c0f=t"
    for video in videos(scene("terrace")):
        options = "-vf", frozen, *X264, "-bf", b_frames, "-b:v", "4M"
        clip = ffmpeg(folder / "clips" / video.name, "-ss", 30, "-i", video, *options)
        repeated(clip, 30, folder / video.name)
    return folder
