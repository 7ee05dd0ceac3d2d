"""The runs that test_ray.py examines. See tests/clusters.py for why they are in a script."""

import json
import logging
import sys
import time
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest.mock import patch

import crosscam
from crosscam.run.monitor import Monitor
from crosscam.run.planning import plan_run
from crosscam.run.running import carry_out
from tests.clusters import NODE, Saboteur, kill_busy_node, two_nodes
from tests.programs import find
from tests.rtsp import MARKER, RtspServer

folder = Path(sys.argv[1])
warnings, facts = BufferingHandler(1000), {}
logging.getLogger("crosscam").addHandler(warnings)


class Quitter(Monitor):
    def reading(self, frames, total):
        self.should_stop = frames > 0.1 * total


class LiveSaboteur(Monitor):
    """Kills the node when both cameras have run a while, and stops when the moved one has again."""

    killed, moved = False, None

    def watching(self, cameras):
        ready = all(status.up and status.frames > 35 for status in cameras.values())
        if not self.killed:
            self.killed = ready and kill_busy_node(cluster)
        self.moved = self.moved or next((name for name, s in cameras.items() if "lost" in s.reason), None)
        self.should_stop = bool(self.moved and ready)


def stalling(read, node_id):
    """On that node, a worker stalls in its second chunk, so that the kill finds work in hand at any speed."""

    def stall(*arguments):
        import ray

        is_doomed, chunks = ray.get_runtime_context().get_node_id() == node_id, 0
        for message in read(*arguments):
            chunks += bool(message.ended)
            if is_doomed and chunks == 2:
                time.sleep(600)
            yield message

    return stall


def run(sources, out, monitor):
    return carry_out(plan_run(sources, out=folder / out, **options), monitor)


def refused_logins(server):
    """How many of six cameras on two workers try a wrong password."""
    from crosscam.ingest.cluster import control

    class Patient(control._Actor):
        """On a busy machine a turn could run out, and let the next camera start before the answer."""

        def __init__(self):
            from crosscam.video import logins

            super().__init__()
            logins.LONGEST_TURN_S = 60

    control._Actor = Patient

    class Counter(Monitor):
        def watching(self, cameras):
            self.reasons = [status.reason for status in cameras.values()]
            self.should_stop = all(reason.startswith("authentication") for reason in self.reasons)

    url = server.url("north").replace(MARKER, "wrong")
    run([f"camera{n}={url}" for n in range(6)], "locked", counter := Counter())
    return sum("on this host" not in reason for reason in counter.reasons)


def reloaded(url):
    """The cameras that are up after one has taken another's place in the config."""
    config, models = folder / "live.yaml", (folder / "site.yaml").read_text()

    class Editor(Monitor):
        def watching(self, cameras):
            self.up = sorted(camera for camera, status in cameras.items() if status.up)
            if self.up == ["east", "west"] and "south" not in config.read_text():
                config.write_text(config.read_text().replace("east", "south"))
                self.should_reload = True
            self.should_stop = self.up == ["south", "west"]

    config.write_text(f"{models}\nsources: {json.dumps([f'east={url}', f'west={url}'])}")
    carry_out(plan_run(config=config, out=folder / "reloaded", ray=cluster.address), editor := Editor())
    return editor.up


class GpuTeller:
    def __init__(self):
        self.gpus = []

    def work(self):
        def tell():
            import ray

            yield ray.get_gpu_ids()
            time.sleep(600)

        return tell

    def take(self, message):
        self.gpus += map(int, message)
        return ()


def gpus_of_live_workers():
    """Those that Ray gives to two workers and a stand-in, on a node that claims to have two."""
    from crosscam.ingest.cluster.connection import connected
    from crosscam.ingest.cluster.supervisor import Supervisor

    cluster.add_node(**NODE | {"num_cpus": 8, "num_gpus": 2})
    teller = GpuTeller()
    with connected(cluster.address), Supervisor(crosscam.SiteConfig(), with_spare=True) as supervisor:
        for count, place in enumerate([*supervisor.places, None], 1):
            supervisor.start(teller, place)
            while len(teller.gpus) < count:
                list(supervisor.poll())
    return teller.gpus


with two_nodes() as cluster:
    from crosscam.ingest import parts
    from crosscam.ingest.cluster import recorded

    recorded.CHUNK_S = 4
    options = {"config": folder / "site.yaml", "ray": cluster.address}
    parts.SHORTEST_PART_S = parts.LONGEST_PART_S = 10
    with patch.object(recorded, "_Task", wraps=recorded._Task) as task:
        run(list(folder.glob("footage/gate*")), "one file", Monitor())
    facts["parts of one file"] = task.call_count
    facts["stopped"] = run(folder / "footage", "ray", Quitter()).interrupted
    recorded._read = stalling(recorded._read, next(iter(cluster.worker_nodes)).node_id)
    facts["unfinished"] = run(folder / "footage", "ray", Saboteur(cluster, 0.3)).interrupted
    try:
        crosscam.run(folder / "footage", out=folder / "refused", **options, backend="abacus")
    except crosscam.InputError as error:
        facts["refusal"] = str(error)
    if find("mediamtx") and find("ffmpeg"):
        cluster.add_node(**NODE)
        with RtspServer(folder) as server:
            clip, monitor = next(folder.glob("footage/gate*")), LiveSaboteur()
            run([f"{name}={server.publish(name, clip)}" for name in ("north", "south")], "live", monitor)
            facts["moved"] = monitor.moved
            facts["refused logins"] = refused_logins(server)
            facts["reloaded"] = reloaded(server.url("north"))
    facts["gpus"] = gpus_of_live_workers()
print(json.dumps(facts | {"warnings": [record.getMessage() for record in warnings.buffer]}))
