"""Follow a site's results: python examples/events.py SITE.yaml"""

import sys

import crosscam

for event in crosscam.watch(config=sys.argv[1]):
    if event.type == "identity_assigned":
        print(f"{event.time_s:.1f} s: {event.label} {event.identity} is in {event.camera}")
    elif event.type == "identities_merged":
        print(f"{event.time_s:.1f} s: {event.merged} turns out to be {event.identity}")
    elif event.type == "identity_changed":
        print(f"{event.time_s:.1f} s: {event.previous} in {event.camera} is really {event.identity}")
