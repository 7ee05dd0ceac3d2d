# Live cameras, until stopped:  crosscam run --config configs/rtsp.yaml --out runs/site
# Add --dry-run to try each camera first. ${NAME} is read from the environment.

cameras:
  gate:
    source: rtsp://192.0.2.10:554/Streaming/Channels/102   # a sub-stream: far cheaper to decode
    username: viewer
    password: ${GATE_PASSWORD}      # or the password itself, in single quotes, just as it is
  yard:
    source: rtsp://viewer:${NVR_PASSWORD}@192.0.2.20/cam/realmonitor?channel=3&subtype=1
    transport: udp                  # default: tcp, which loses no packets
  lobby:
    source: ${LOBBY_URL}            # the whole address, rtsp:// or rtsps://

links:                              # optional: otherwise walking times are learned
  - {cameras: [gate, yard], min_s: 5, max_s: 60}

retention_days: 30                  # default: keep everything
metrics_port: 9410                  # /health and /metrics on loopback; default: any free port

# mqtt:                             # needs  pip install 'crosscam[mqtt]'
#   host: 192.0.2.30
#   username: crosscam
#   password: ${MQTT_PASSWORD}

# The keys for models, backend and classes are as in recorded.yaml.
