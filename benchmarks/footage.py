"""Footage that FFmpeg makes from the reference scenes. It is kept in runs/bench."""

import subprocess

from benchmarks.reference import CHECKOUT, SCENES, scene, videos

MADE = CHECKOUT / "runs/bench"
TO_1080P = "scale=1920:1080:force_original_aspect_ratio=increase,crop=1920:1080,setsar=1"
COPIES = {"": "null", "-mirrored": "hflip", "-reversed": "reverse"}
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
