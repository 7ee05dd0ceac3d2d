"""Link embeddings as they come, with no frames: python examples/link_embeddings.py < TRACKLETS.jsonl"""

import json
import sys

import crosscam

with crosscam.Site() as site:
    for seen in map(json.loads, sys.stdin):
        result = site.push_tracklet(seen["camera"], seen["start_s"], seen["end_s"], seen["embedding"])
        print(seen["camera"], result.identity, result.merges, *result.changes, flush=True)
