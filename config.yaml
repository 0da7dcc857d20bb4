# Every setting, at its default. A file needs only the lines that it changes:
#   edge-grade run --config my-line.yaml
# Options on the command line win over the file. Relative paths start from the working folder.

# A camera's index or device path, csi:N, gige:NAME, usb3:NAME, an RTSP URL, a GStreamer pipeline,
# a video file, a folder of frames, or sim; or a list of up to four, which look at one belt.
# With null the simulated belt runs, and the systemd unit refuses to.
source: null
# A folder that edge-export wrote, or standard or starter, on the CPU.
# null: the standard bundle for real pictures, and the starter for the simulator's drawn fruit.
bundle: null
# A folder that holds the standard bundle's published weights; see docs/bundles.md.
# null: they are fetched from Hugging Face, once.
weights: null
# Where records and taught varieties are kept. null: $STATE_DIRECTORY, or else ~/.local/state/edge-grade.
state: null
# For photos, and for lots that name none: by-grade, eu-oranges, eu-lemons, eu-mandarins,
# eu-apples, eu-tomatoes, the name of a file in the state's folder recipes, or a path.
recipe: by-grade
# What the fruit is declared to be, likewise: a kind or a variety. null: the recipe's kind, or mixed.
variety: null
# What runs a CPU bundle. auto: OpenVINO, partly in 8 and 16 bits, on an x86 CPU that has bfloat16,
# and ONNX Runtime elsewhere; the standard encoder multiplies in 8 bits. onnxruntime: plain FP32.
cpu: auto
# CPU threads for each model. 0: half of the cores, up to four, since two models run at once.
threads: 0
# Launch each small batch on the GPU in one call. A graph is first proved against the plain path.
cuda_graphs: true

camera:
  # Asked of USB, CSI and GenICam cameras, and used by the simulator.
  width: 1280
  height: 720
  # Likewise, and the rate of a folder of frames.
  fps: 30
  # A live source that sends no picture for this long is opened again. The alarm comes after 1 s.
  timeout_s: 5
  # A live picture that stays exactly the same for this long is frozen. Raise it for a network
  # camera whose compression repeats the picture of a stopped belt.
  frozen_s: 1.5
  # Set on a USB, CSI or GenICam camera whenever it is opened. null: the camera's own choice.
  exposure_ms: null
  # For a USB camera, in kelvin.
  white_balance_k: null
  # Red, green and blue are multiplied by these. The Set-up screen finds them from a grey card.
  colour_gains: [1, 1, 1]
  # These three are for a GenICam camera. null: as it is; 8-bit Bayer if it has that; free-running.
  gain_db: null
  pixel_format: null
  # Software, or an input such as Line1.
  trigger: null
  # The part of the picture that is graded: left, top, right and bottom, from 0 to 1. Boxes are in
  # the pixels of that part. A belt that fills half of the picture's height then costs half to search.
  crop: [0, 0, 1, 1]

# Each camera's own settings, by its number in source: any of those above, and its place. See
# docs/set-up.md. For example: {2: {offset: 0.4, shift: 0, mirrored: true, direction: left,
# angle_deg: 60, exposure_ms: 1.5}}
cameras: {}

detector:
  # A frame's long side as the detector sees it; a multiple of 32, up to 1280.
  # For small fruit it is up to doubled by itself. Raise it if a fruit is less than a 30th of the
  # frame's long side.
  side_px: 448
  # Boxes that score less are ignored. Low, since a missed fruit costs most.
  min_score: 0.12
  # Belief is the mean of a box's score and the classifiers' probability that it is a fruit.
  # What is believed less is not counted.
  min_belief: 0.55
  # Photos have clutter, and limits of their own. Each is searched at all of these sizes.
  photo_sides_px: [160, 384, 768]
  photo_min_score: 0.25
  photo_min_belief: 0.68
  # A box is also dropped if its belief falls this far behind the photo's best.
  photo_belief_spread: 0.17

belt:
  # The way to the sorter: right, left, down or up. auto finds it from the motion.
  direction: auto
  # The belt's top speed, in fruit diameters a frame. Well past it an alarm is raised.
  # On a slow belt of closely packed look-alikes, lower it to rule out false readings.
  max_step_diameters: 1.2
  # How many times each fruit is graded.
  views: 3
  # How many of those views are always used for its variety. The others are, while that is unsure.
  variety_views: 1
  # The share of the picture that a fruit crosses between its first view and its last.
  view_span: 0.6
  # A fruit that is decided later than this after it was last seen goes to recheck. With
  # sorter.gates, its deadline is its arrival at the first of them.
  deadline_s: 2
  # Equal strips of the picture, numbered from 1 at its top or left.
  lanes: 1
  # Where unequal lanes meet, as shares of the picture's breadth.
  lane_edges: []
  # true: the fruit turns, and views are taken as it shows new sides.
  rollers: false
  # Search only as many frames as the belt's speed needs. false: every frame.
  skip_frames: true

decision:
  # Fruit under any of these three goes to recheck. null: the bundle's calibrated value.
  min_confidence: null        # of the likeliest variety or, in the standard bundle, kind
  min_gap: null               # between the two likeliest
  min_grade_confidence: null
  # A bad grade that one view alone gives stands from this confidence up.
  lone_view_confidence: 0.9
  # Heat above this counts as attention. 1 is the map's full scale.
  heat_threshold: 0.3

size:
  # Size is the diameter at the equator: the narrow way across a long fruit, the wide way across a
  # flat one. The shape is that of the lot's declared variety or, failing that, of its kind. In any
  # other lot size is the mean of the two, unless the fruit is clearly long.
  long_varieties: [Avocado, Kiwi, Lemon, Lime, Mango, Pear, Plum-Tomato, Roma]
  flat_varieties: [Granny-Smith, Grapefruit, Mandarin, Peach, Royal-Gala, Tomato]

# No picture leaves the device until base_url is set, or a key is given in DASHSCOPE_API_KEY or as
# the unit's credential.
arbiter:
  # Any OpenAI-compatible server, such as http://127.0.0.1:8080/v1. null: with a key, Alibaba's
  # Model Studio in Singapore. A key holds in one region only.
  base_url: null
  model: qwen3.7-plus
  # A YAML file of "Variety: what it looks like", laid over the shipped descriptions.
  descriptions: null
  # For one call. A fruit waits only until belt.deadline_s; a later verdict is just stored.
  timeout_s: 10
  # Calls at once, and calls a UTC day.
  concurrency: 4
  daily_calls: 2000
  # Whether a verdict also settles later fruit of its lot that looks the same.
  reuse_verdicts: true
  # Cases kept on disk while the link is down. Past this the oldest are dropped.
  waiting_cases: 1000

writer:
  # A GGUF file that words the reports. null: the one from edge-grade fetch-model, or a template.
  model: null
  # For one text, loading included. Past it the template is used.
  deadline_s: 90

records:
  # Past this, the oldest pictures of fruit are deleted. Records never are.
  pictures_mb: 1000

# The operator's screen, the JSON API, /metrics and /health; see docs/operating.md.
console:
  enabled: true
  # Any address but loopback needs a token, in EDGE_CONSOLE_TOKEN.
  host: 127.0.0.1
  port: 8642
  # Further host names under which browsers reach it.
  names: []

# Off until modbus_port or a pin is set; see docs/sorter.md.
sorter:
  # true: the simulator and recordings drive the sorter too, in real time.
  rehearse: false
  # Modbus has no passwords. Give the address of the network that only the PLC is on.
  modbus_host: 127.0.0.1
  modbus_port: null
  # Each outlet's number in the register map. recheck is 0.
  outlets: {good: 1, medium: 2, bad: 3}
  # The length of belt that the picture shows, at the height of a fruit's middle.
  view_mm: null
  # Such as {outlets: [bad, recheck], distance_mm: 900, lane: 1, pin: 7, lead_ms: 35, pulse_ms: 40}.
  gates: []
  # The outlets whose fruit passes every ejector.
  through: [good]
  # High only while grading is healthy. Pins are numbered as on the 40-pin header.
  ready_pin: null
  encoder:
    # The belt's travel for one count. null: no encoder. For cup numbers, it is the cups' pitch.
    mm_a_count: null
    # After highest, the PLC's count goes on from lowest.
    lowest: 0
    highest: 65535
    # For pulses on a pin, and one that is high while the belt runs backwards. null: over Modbus.
    pin: null
    reverse_pin: null
    # On a line of cups. The shift is how far a cup's start is short of the picture's middle when
    # its first count comes; an alarm gives the value.
    counts_a_cup: null
    cup_shift_mm: 0
    # How much longer a picture takes to arrive than a count does. It may be negative.
    picture_lag_ms: 0
    # By so much of the travel, encoder and picture may disagree.
    max_slip: 0.05

# Off until host is set. A password goes in EDGE_MQTT_PASSWORD.
mqtt:
  host: null
  port: 8883
  tls: true
  # null: the system's authorities.
  ca_file: null
  # This station's own certificate, for a broker that asks for one.
  cert_file: null
  key_file: null
  username: null
  # This line's name, which no other line on the broker has.
  station: null
  topic: edge-grade

simulator:
  fruit: 100
  seed: 0
  # A folder of cut-outs, each one fruit on a white or transparent ground. null: drawn fruit.
  photos: null
  # Drawn fruit of only this variety, or only this grade. null: a mixture.
  # The variety Ball is a ball of 70 mm, for edge-grade calibrate-size.
  variety: null
  grade: null
  lanes: 3
  # right, left, down or up.
  direction: right
  # Top speed, in fruit diameters a frame.
  step_diameters: 0.3
  # The least distance between centres in a lane.
  spacing_diameters: 2.5
  # false: evenly spaced, as in cups.
  irregular: true
  # Stop and briefly reverse, half-way through a short run and every 30 s of a long one.
  stops: true
  # Picture lengths that the belt runs on after the last fruit, to bring it to a gate.
  run_on: 0
  # About how many turns a fruit makes as it crosses the picture.
  rolling: 1
  # true: fruit lies in cups, spacing_diameters apart. Of the cups, this share holds two.
  cups: false
  doubled_cups: 0
  # Each further camera sees another side, so many picture lengths on, and perhaps mirrored.
  cameras: 1
  camera_offset: 0
  camera_mirrored: false
  # true: a fruit's defects all face one camera. It goes with rolling: 0.
  one_sided: false
  # The lamp's red, green and blue.
  tint: [1, 1, 1]
  # fruit, ball, card or nothing.
  shows: fruit
