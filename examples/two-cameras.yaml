# Two simulated cameras over rollers with cups and an encoder, under a warm lamp. Nothing is set up
# yet: do that on the console's Set-up screen. examples/plc.py is the PLC, and passes the count on.
# Small and slow, so that two CPU cores keep up with the encoder.
camera: {width: 800, height: 450, fps: 15}
belt: {direction: right}
simulator:
  fruit: 5000
  step_diameters: 0.2
  cameras: 2
  camera_offset: 0.4
  camera_mirrored: true
  cups: true
  spacing_diameters: 2.8
  doubled_cups: 0.02
  tint: [1.1, 1, 0.85]
sorter:
  rehearse: true
  modbus_port: 5020
  view_mm: 800
  encoder: {mm_a_count: 1, counts_a_cup: 180, highest: 35999}
  gates:
    - {outlets: recheck, distance_mm: 1100}
    - {outlets: bad, distance_mm: 1300}
    - {outlets: medium, distance_mm: 1500}
